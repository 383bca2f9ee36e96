"""Find memory by its words, its meaning, and the people and dates that a question names."""
