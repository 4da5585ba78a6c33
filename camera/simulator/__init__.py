"""Simulated light guide plates. Their look comes from published descriptions, not real plates."""
