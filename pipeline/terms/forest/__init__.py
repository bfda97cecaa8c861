"""Randomised trees on covariance descriptors (Kluckner et al.)."""
