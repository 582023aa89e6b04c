"""What only a GPU needs: streams, CUDA graphs and readings."""
