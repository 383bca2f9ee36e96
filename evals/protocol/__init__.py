"""The hosted path against a real llama.cpp server."""
