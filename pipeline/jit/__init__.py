"""What the numba kernels are built with: explicit vectors and a safe disk cache."""
