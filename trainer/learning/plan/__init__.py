"""What the pictures say about how to train. An option that the user has set stays as it is."""
