"""Loaded into a worker, this takes out both checks that stop a late one from writing: its lease, and its turns."""

from storage import queue, turns

queue.hold = lambda connection, lease: set(lease.window_ids)
unchanged = turns.Standing(set(), set(), set(), {})
turns.standing = lambda connection, tenant, turns: unchanged
