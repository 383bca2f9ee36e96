"""Benchmarks and evaluations, run by make targets."""
