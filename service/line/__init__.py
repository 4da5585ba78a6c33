"""The line: which part a panel belongs to, which recipe judges it, and its way to the disk."""
