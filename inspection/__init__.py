"""From detections and pixels to a verdict. Nothing here reads a file, a socket or a device."""
