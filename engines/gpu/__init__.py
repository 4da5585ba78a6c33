"""The GPU back end: one pipeline, in which TensorRT or PyTorch runs the detector."""
