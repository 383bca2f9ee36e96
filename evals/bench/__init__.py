"""`make bench`: speed and cost, beside mem0 and against their own floors."""
