"""Labelled pictures in, a model out."""
