"""The REST interface and the console."""
