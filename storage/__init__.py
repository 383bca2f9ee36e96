"""Postgres: migrations, named queries and typed rows."""
