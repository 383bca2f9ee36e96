"""From a chat export to claims: sources, windows, extraction and checks."""
