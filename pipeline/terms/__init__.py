"""Unary terms: each gives every cell of the grid a score for each class."""
