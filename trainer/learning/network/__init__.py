"""Learning a classifier on a pretrained network's features."""
