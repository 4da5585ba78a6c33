"""The one reader of image files, for inspection, uploads and training."""

import logging
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import UnidentifiedImageError

from camera.files import png
from camera.files.picture import PictureRaster
from camera.files.raster import NotStreamableError, Raster
from camera.files.tiff import SIGNATURES, TiffRaster
from inspection.records import InputError
from inspection.rows import Pixels

_SCAN_ROWS = 512
_MOST_IN_14_BITS = (1 << 14) - 1

for _decoder in ("tifffile", "imagecodecs"):  # What matters of their warnings becomes an error.
    logging.getLogger(_decoder).setLevel(logging.CRITICAL)


class FileRows:
    """An image file's rows as 8-bit pixels. Whatever is wrong with the file is an InputError.

    `channels` of None keeps the file's own. `bit_depth` says how many of 16 bits are in use.
    """

    simulated = False

    def __init__(self, path: Path, channels: int | None = 1, bit_depth: int | None = None) -> None:
        self._channels = channels
        with _explained():
            self._raster = _open(path)
            try:
                self._bits = self._raster.bits or bit_depth or _bits_in_use(path)
            except BaseException:
                self._raster.close()
                raise
        self.width, self.height = self._raster.width, self._raster.height

    def read(self, top: int, bottom: int) -> Pixels:
        with _explained():
            pixels = self._to_8_bits(self._raster.read(top, bottom))
        if self._channels in (None, pixels.shape[2]):
            return pixels
        conversion = cv2.COLOR_RGB2GRAY if self._channels == 1 else cv2.COLOR_GRAY2RGB
        return np.atleast_3d(np.asarray(cv2.cvtColor(pixels, conversion), np.uint8))

    def release(self, bottom: int) -> None:
        self._raster.release(bottom)

    def confirm(self) -> None:
        """A truncated file was refused when it was opened."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._raster.close()

    def _to_8_bits(self, samples: NDArray[Any]) -> Pixels:
        if self._bits == 8:
            return samples
        if self._bits < 8:
            return np.asarray(samples * np.uint8(255 // ((1 << self._bits) - 1)))
        inverted = self._raster.white_is_zero and self._raster.bits is None
        samples = ~samples if inverted else samples
        if (most := int(samples.max())) >> self._bits:
            raise InputError(f"a sample of {most} does not fit the bit depth of {self._bits}")
        pixels = np.asarray(samples >> (self._bits - 8), np.uint8)
        return ~pixels if inverted else pixels


def sample_bands(path: Path, band_px: int) -> Iterator[tuple[tuple[int, int], NDArray[Any]]]:
    """The image's width and height, with each band of its samples as they are stored."""
    with _explained(), closing(_open(path)) as raster:
        rows = max(band_px // raster.width, 1)
        for top in range(0, raster.height, rows):
            raster.release(top)
            yield (raster.width, raster.height), raster.read(top, min(top + rows, raster.height))


def _open(path: Path) -> Raster:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is not a regular file")
    if not status.st_size:
        raise InputError("the file is empty")
    with path.open("rb") as file:
        start = file.read(8)
    try:
        if start == png.SIGNATURE:
            return png.PngRaster(path)
        return TiffRaster(path) if start[:4] in SIGNATURES else PictureRaster(path)
    except NotStreamableError:
        return PictureRaster(path)


def _bits_in_use(path: Path) -> int:
    """16 if any sample shows it. Smaller samples could be a dark image, or 10, 12 or 14 bits."""
    most = 0
    with closing(_open(path)) as raster:
        for top in range(0, raster.height, _SCAN_ROWS):
            raster.release(top)
            samples = raster.read(top, min(top + _SCAN_ROWS, raster.height))
            most = max(most, int((~samples if raster.white_is_zero else samples).max()))
            if most > _MOST_IN_14_BITS:
                return 16
    raise InputError(
        f"the file holds 16-bit samples, but the largest is {most}, so its bit depth is unclear; "
        "give it with --bit-depth or as bit_depth in the recipe"
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError("the file does not exist") from error
    except UnidentifiedImageError as error:
        raise InputError("the file is not a TIFF, PNG, JPEG, BMP, PGM or WebP image") from error
    except Exception as error:  # Decoders answer damage with any exception at all.
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"the file cannot be read: {error.strerror}") from error
        raise InputError(f"the file is truncated or damaged: {error}") from error
