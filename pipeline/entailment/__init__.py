"""A local model that says whether one text follows from another."""
