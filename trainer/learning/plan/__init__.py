"""Fits the options to the data. Whatever the user has set stays as it is."""
