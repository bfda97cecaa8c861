"""The config file, and the models and keys that it names."""
