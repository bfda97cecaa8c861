"""Choosing the frames that are most worth labelling next."""
