"""The processes that decode and label frames, and how the main process talks to them."""
