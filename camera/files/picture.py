"""What Pillow reads. Uncompressed BMP and PGM are streamed; the rest is decoded whole."""

import mmap
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps

from camera.files import jpeg
from camera.files.raster import check_single, check_size
from inspection.records import InputError

FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WEBP", "TIFF")

Image.MAX_IMAGE_PIXELS = None  # Pillow's limit is below one frame; `check_size` stands in for it.


class _Layout(NamedTuple):
    """Where a file's uncompressed rows lie, in the terms of Pillow's raw decoder."""

    offset: int
    raw_mode: str
    stride: int
    direction: int
    """-1 if the last row comes first."""


class PictureRaster:
    """The image as a viewer shows it: an EXIF rotation is applied. Alpha is left out."""

    white_is_zero = False

    def __init__(self, path: Path) -> None:
        self._image = image = Image.open(path, formats=FORMATS)
        try:
            self._layout = _layout(image, path.stat().st_size)
            sample_bytes = 1 if image.mode in ("1", "L") else 2 if "16" in image.mode else 4
            check_size(
                *image.size, 0 if self._layout else image.width * image.height * sample_bytes
            )
            if image.format != "MPO":  # A camera's JPEG, whose further images are previews.
                check_single(getattr(image, "n_frames", 1))
            if image.mode == "F":
                raise InputError("the samples are floating point; save them as 8 or 16 bits")
            if image.format in ("JPEG", "MPO"):
                jpeg.check_whole(path, image.width * image.height)
            # Pillow would keep only the high byte of 16-bit colour.
            deep = image.format == "PNG" and image.mode != "I;16" and ";16" in str(image.tile[0])
            self._deep = _whole_png(path, keep=deep) if image.format == "PNG" else None
            if not (deep or self._layout):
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
        if self._layout:
            offset, raw_mode, stride, direction = self._layout
            offset += stride * (top if direction > 0 else self.height - bottom)
            assert self._image.fp  # By now the path may name another image.
            stored = np.memmap(self._image.fp, np.uint8, "r", offset, (bottom - top, stride))
            if raw_mode == self._image.mode == "L":  # Pillow would copy it three times.
                return np.array(stored[::direction, : self.width, None])
            size = self.width, bottom - top
            band = Image.frombytes(self._image.mode, size, stored.data, "raw", *self._layout[1:])
            if self._image.palette:
                band.putpalette(self._image.palette)
        else:
            band = self._image.crop((0, top, self.width, bottom))
        if self.bits == 8 and band.mode not in ("L", "RGB"):
            band = band.convert("L" if band.mode in ("1", "LA") else "RGB")
        return np.atleast_3d(np.asarray(band))

    def release(self, bottom: int) -> None:
        """No rows are held, but for a whole image, which `close` frees."""

    def close(self) -> None:
        self._image.close()


def _whole_png(path: Path, keep: bool) -> NDArray[Any] | None:
    """libpng refuses a file whose last rows are missing. Pillow would leave them black."""
    with path.open("rb") as file:
        samples = imagecodecs.png_decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return samples if keep else None


def _layout(image: ImageFile.ImageFile, file_bytes: int) -> _Layout | None:
    """None unless all rows are there, uncompressed."""
    match image.format, image.tile:
        case "BMP", [("raw", _, offset, (str(raw_mode), int(stride), int(direction)))]:
            layout = _Layout(offset, raw_mode, stride, direction)
        case "PPM", [("raw", _, offset, "L" | "RGB" as raw_mode)]:
            layout = _Layout(offset, raw_mode, image.width * len(raw_mode), 1)
        case _:
            return None
    return layout if layout.offset + layout.stride * image.height <= file_bytes else None
