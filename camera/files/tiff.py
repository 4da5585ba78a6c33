"""TIFF, streamed: mapped from the file when it is stored plain, else decoded as it is read."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from camera.files.chunks import Chunks
from camera.files.raster import NotStreamableError, check_single, check_size
from camera.files.segments import Segments
from inspection.records import InputError

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class TiffRaster:
    def __init__(self, path: Path) -> None:
        self._file = tifffile.TiffFile(path)
        try:
            self._page = page = self._checked_page()
        except BaseException:
            self._file.close()
            raise
        self.width, self.height = page.imagewidth, page.imagelength
        self._sample_bits = page.bitspersample
        bits = 8 if page.photometric == PHOTOMETRIC.PALETTE else page.bitspersample
        self.bits = None if bits == 16 else bits
        self._map: mmap.mmap | None = None
        if page.is_final:
            self._map = mmap.mmap(self._file.filehandle.fileno(), 0, access=mmap.ACCESS_READ)
        self._released = 0
        self.white_is_zero = page.photometric == PHOTOMETRIC.MINISWHITE
        self._chunks = Chunks(Segments(page).bands())

    def read(self, top: int, bottom: int) -> NDArray[Any]:
        page = self._page
        self._advise(mmap.MADV_WILLNEED, top, bottom)  # The disk works while the cores do.
        samples = self._mapped()[top:bottom] if self._map else self._chunks.read(top, bottom)
        if page.photometric == PHOTOMETRIC.PALETTE:
            assert page.colormap is not None
            colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            return np.asarray(colours.astype(np.uint8).take(samples[..., 0], axis=0))
        samples = samples.view(np.uint8) if samples.dtype == np.bool_ else samples
        if self.white_is_zero:
            return np.asarray((1 << self._sample_bits) - 1 - samples[..., :1])
        return samples[..., : 1 if page.photometric == PHOTOMETRIC.MINISBLACK else 3]

    def release(self, bottom: int) -> None:
        self._chunks.release(bottom)
        self._advise(mmap.MADV_DONTNEED, self._released, bottom)
        self._released = max(self._released, bottom)

    def close(self) -> None:
        self._chunks.close()
        self._map = None  # It is unmapped with the last array that views it.
        self._file.close()

    def _checked_page(self) -> tifffile.TiffPage:
        if not self._file.pages:
            raise InputError("the file is truncated or damaged: its image directory is missing")
        page = self._file.pages.first
        further = (other.aspage() for other in self._file.pages[1:8])
        check_single(page.imagedepth + sum(not other.is_reduced for other in further))
        check_single((self._file.imagej_metadata or {}).get("images", 1))
        if page.is_reduced:
            raise InputError("the file's first image is only a preview; save the full one alone")
        if page.dtype is None or page.dtype.kind not in "ub" or page.bitspersample > 16:
            raise InputError(f"the samples are {page.dtype}; save them as 8 or 16 bits, unsigned")
        if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel < 3:
            raise InputError("the file is damaged: it claims colour, but has under three samples")
        segments = Segments(page)
        check_size(page.imagewidth, page.imagelength, 0 if page.is_final else segments.least_bytes)
        segments.check_count()
        ends = [o + n for o, n in zip(page.dataoffsets, page.databytecounts, strict=True)]
        needed = page.dataoffsets[0] + page.nbytes if page.is_final else max(ends)
        if needed > self._file.filehandle.size:
            raise InputError(
                f"the file is truncated: it has {self._file.filehandle.size} of {needed} bytes"
            )
        if not page.is_final and sum(page.databytecounts) > needed + 2 * page.nbytes:
            raise InputError("the file is damaged: its strips or tiles overlap")
        plain = (
            PHOTOMETRIC.MINISBLACK,
            PHOTOMETRIC.MINISWHITE,
            PHOTOMETRIC.RGB,
            PHOTOMETRIC.PALETTE,
        )
        jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        if (
            not (page.photometric in plain or jpeg)
            or page.tags.valueof("Orientation", 1) != 1
            or (page.planarconfig == PLANARCONFIG.SEPARATE and page.samplesperpixel > 1)
        ):
            # Pillow would keep only the high byte of such samples, or leave them inverted.
            if page.bitspersample > 8 and (
                page.samplesperpixel > 1 or page.photometric != PHOTOMETRIC.MINISBLACK
            ):
                raise InputError("save this 16-bit image upright, as grey or as interleaved RGB")
            raise NotStreamableError
        return page

    def _advise(self, advice: int, top: int, bottom: int) -> None:
        row_bytes, first = self._page.nbytes // self.height, self._page.dataoffsets[0]
        start, end = ((first + row * row_bytes) & -mmap.PAGESIZE for row in (top, bottom))
        if self._map and end > start:
            self._map.madvise(advice, start, end - start)

    def _mapped(self) -> NDArray[Any]:
        page = self._page
        assert page.dtype is not None
        dtype = page.dtype.newbyteorder(self._file.byteorder)
        return np.ndarray(
            (self.height, self.width, page.samplesperpixel), dtype, self._map, page.dataoffsets[0]
        )
