"""Measure extraction against labelled chats. docs/evaluation.md describes the format and the figures."""
