"""From unary scores to labels: the conditional random field, on the grid, on pixels or on regions."""
