"""Labelled pixels to learn from."""
