"""Quote what an import would cost, without storing a turn or calling a model."""
