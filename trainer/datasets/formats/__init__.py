"""One module for each format, and `detection`, which picks the one that a data set is in."""
