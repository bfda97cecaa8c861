"""TextonBoost's term: descriptors, their nearest words, and boosted stumps over counts of words."""
