"""The Celery app, its tasks, and settings."""
