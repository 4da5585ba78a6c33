"""The PyTorch networks and their shared blocks."""
