"""The PyTorch networks. Only training imports this package."""
