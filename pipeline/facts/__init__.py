"""Keep the stored facts equal to the fold of the claims, verdicts and keys."""
