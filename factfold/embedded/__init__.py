"""Postgres, Redis, the model and the workers, run on this machine."""
