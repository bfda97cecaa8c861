"""Evidence from single pixels, for things that are thinner than a cell."""
