"""Data only: the annotated config and the dashboards, which `textond files` copies out."""
