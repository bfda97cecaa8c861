"""Scoring a model against labelled pictures, and showing the result."""
