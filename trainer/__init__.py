"""Data sets, learning and evaluation."""
