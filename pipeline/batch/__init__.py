"""Labelling archives of files, on every core or on a cluster."""
