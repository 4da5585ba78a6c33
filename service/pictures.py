"""Pixels as a picture that can be drawn on or saved."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def to_picture(pixels: NDArray[np.uint8]) -> Image.Image:
    """From grey, with or without a channel axis, or from RGB."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
