"""The analysts' console: pages rendered on the server."""
