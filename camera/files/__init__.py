"""Image files as a source of rows."""
