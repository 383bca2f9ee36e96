"""Loaded into a worker, this takes out both checks that stop a late one from writing: its lease, and its turns."""

from storage import queue, turns

queue.hold = lambda connection, lease: True
turns.unchanged = lambda connection, tenant, turns: True
