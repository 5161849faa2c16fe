"""What runs on every sample, on a GPU. These modules need CuPy."""
