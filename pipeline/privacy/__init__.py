"""Delete, erase, forget, expire and merge."""
