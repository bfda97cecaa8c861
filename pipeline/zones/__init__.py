"""Zones on a frame, and the share of each class in them."""
