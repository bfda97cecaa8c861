"""Data only: the units, which `textond files` copies out."""
