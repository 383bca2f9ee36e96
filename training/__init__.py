"""Trains the embedded extractor's adapter. Users never run it."""
