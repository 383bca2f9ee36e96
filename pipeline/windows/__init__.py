"""Cut turns into windows, and carry each through the model to its commit."""
