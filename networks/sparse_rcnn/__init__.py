"""The dual dynamic head Sparse R-CNN."""
