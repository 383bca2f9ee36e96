"""What analysts read and rule."""
