"""A frozen convolutional network's features under a small classifier."""
