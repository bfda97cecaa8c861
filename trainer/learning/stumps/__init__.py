"""Learning texton codebooks and boosted stumps."""
