"""The service that labels live frames, and the `textond` command."""
