"""Data sets, losses, the trainer, export and evaluation."""
