"""What runs a model's networks. Each back end is one module behind the `Backend` protocol."""
