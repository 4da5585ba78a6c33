"""PNG, JPEG, BMP and the like, which Pillow decodes whole or maps from the file."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from camera.files.raster import check_single, check_size
from inspection.records import InputError

FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WEBP", "TIFF")

Image.MAX_IMAGE_PIXELS = None  # Pillow's limit is below one frame; `check_size` stands in for it.


class PictureRaster:
    """The image as a viewer shows it: an EXIF rotation is applied. Alpha is left out."""

    white_is_zero = False

    def __init__(self, path: Path) -> None:
        self._image = image = Image.open(path, formats=FORMATS)
        try:
            sample_bytes = 1 if image.mode in ("1", "L", "P") else 2 if "16" in image.mode else 4
            check_size(*image.size, image.width * image.height * sample_bytes)
            if image.format != "MPO":  # A camera's JPEG, whose further images are previews.
                check_single(getattr(image, "n_frames", 1))
            if image.mode == "F":
                raise InputError("the samples are floating point; save them as 8 or 16 bits")
            # Pillow would keep only the high byte of 16-bit colour.
            deep = image.format == "PNG" and image.mode != "I;16" and ";16" in str(image.tile[0])
            self._deep = imagecodecs.png_decode(path.read_bytes()) if deep else None
            if not deep:
                image.load()
                ImageOps.exif_transpose(image, in_place=True)
        except BaseException:
            image.close()
            raise
        self.width, self.height = image.size
        wide = 16 if image.format == "PPM" else None  # Pillow scales a PGM's samples to 16 bits.
        self.bits = wide if deep or image.mode.startswith("I") else 8

    def read(self, top: int, bottom: int) -> NDArray[Any]:
        if self._deep is not None:
            return self._deep[top:bottom, :, : 1 if self._deep.shape[2] == 2 else 3]
        band = self._image.crop((0, top, self.width, bottom))
        if self.bits == 8 and band.mode not in ("L", "RGB"):
            band = band.convert("L" if band.mode in ("1", "LA") else "RGB")
        return np.atleast_3d(np.asarray(band))

    def release(self, bottom: int) -> None:
        """The image is one block of memory, freed by `close`."""

    def close(self) -> None:
        self._image.close()
