"""One reader for each form in which labelling tools save their work."""
