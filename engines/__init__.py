"""The model folder, its back ends, and the pipeline from rows to a result."""
