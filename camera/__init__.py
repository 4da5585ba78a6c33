"""Sources of rows: cameras, image files and the simulated line."""
