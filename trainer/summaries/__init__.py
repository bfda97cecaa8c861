"""What the commands say about data sets, models and scores: as plain values for --json, and as text."""
