"""What a model holds, and the file that stores it."""
