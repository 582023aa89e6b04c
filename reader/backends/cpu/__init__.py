"""The encoder on x86: oneDNN for matrix multiplications, and numba kernels between them."""
