"""Where `textond send` gets its frames."""
