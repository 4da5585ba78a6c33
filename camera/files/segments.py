"""Decodes the strips or tiles of a TIFF, a band of them at a time, on two threads."""

import io
import os
from collections.abc import Generator
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, FILLORDER

from camera.files.ahead import BAND_BYTES, ahead
from inspection.records import InputError


class Segments:
    """A TIFF calls both its strips and its tiles segments."""

    def __init__(self, page: tifffile.TiffPage) -> None:
        assert page.dtype is not None
        self._page, self._dtype = page, page.dtype
        self._across = -(-page.imagewidth // page.tilewidth) if page.is_tiled else 1
        self._rows = page.tilelength if page.is_tiled else min(page.rowsperstrip, page.imagelength)
        columns = max(page.imagewidth, self._across * page.tilewidth)
        self.least_bytes = self._rows * columns * page.samplesperpixel * page.dtype.itemsize
        """Of one row of segments, which is decoded in one piece."""

    def check_count(self) -> None:
        """tifffile trims or pads the list, and a damaged height would hide part of the image."""
        page = self._page
        planes = page.shaped[0]
        needed = -(-page.imagelength // self._rows) * self._across * planes
        if page.is_final and sum(page.databytecounts) == page.nbytes:
            needed = len(page.dataoffsets)  # Some writers misstate the rows in a plain strip.
        listed = page.tags.get("TileOffsets") or page.tags.get("StripOffsets")
        if not listed or listed.count != needed or len(page.databytecounts) != needed:
            raise InputError("the file is damaged: its strips or tiles do not add up to its size")

    def bands(self) -> Generator[NDArray[Any], None, None]:
        """(rows, width, samples), from the top down."""
        count, height = max(BAND_BYTES // self.least_bytes, 1), self._page.imagelength
        tops = range(0, height, self._rows)
        jobs = (partial(self._band, tops[i : i + count]) for i in range(0, len(tops), count))
        yield from ahead(jobs, count * self.least_bytes, threads=2)

    def _band(self, tops: range) -> NDArray[Any]:
        page = self._page
        rows = min(tops[-1] + self._rows, page.imagelength) - tops[0]
        shape = rows, page.imagewidth, page.samplesperpixel
        plain_strips = not page.is_tiled and page.fillorder == FILLORDER.MSB2LSB
        if page.compression == COMPRESSION.LZW and plain_strips and page.bitspersample in (8, 16):
            return self._by_libtiff(tops, shape)
        band = np.concatenate([self._row(top) for top in tops])[:rows, : page.imagewidth]
        if band.shape != shape:
            raise InputError(f"the file is damaged: its data for row {tops[0]} has another size")
        return band

    def _row(self, top: int) -> NDArray[Any]:
        page, row = self._page, []
        for column in range(self._across):
            index, data = self._stored(top, column)
            segment, *_ = page.decode(
                data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader
            )
            assert segment is not None
            row.append(segment[0, : page.imagelength - top])
        return row[0] if len(row) == 1 else np.concatenate(row, axis=1)

    def _by_libtiff(self, tops: range, shape: tuple[int, int, int]) -> NDArray[Any]:
        """Its LZW is twice as fast, but it takes only whole files: so the band is made one."""
        page, file = self._page, io.BytesIO()
        tifffile.imwrite(
            file,
            # LZW needs under 2 bytes for one, whatever a strip claims.
            (self._stored(top)[1][: 2 * self.least_bytes + 16] for top in tops),
            shape=shape if shape[2] > 1 else shape[:2],
            dtype=self._dtype,
            byteorder=page.parent.byteorder,
            photometric="minisblack",
            planarconfig="contig" if shape[2] > 1 else None,
            compression=page.compression,
            predictor=page.predictor,
            rowsperstrip=self._rows,
            metadata=None,
        )
        return np.reshape(imagecodecs.tiff_decode(file.getvalue()), shape)

    def _stored(self, top: int, column: int = 0) -> tuple[int, bytes]:
        """A segment's index and bytes. No seek: tifffile may be reading a tag just now."""
        page, index = self._page, top // self._rows * self._across + column
        offset, size = page.dataoffsets[index], page.databytecounts[index]
        if not (offset and size):
            raise InputError(f"the file is damaged: it has no data for row {top}")
        return index, os.pread(page.parent.filehandle.fileno(), size, offset)
