"""From the project to a running camera: train a model, compare it with the old one, install it."""
