"""The fold, keys and decay. Pure: no I/O, no clock, no model."""
