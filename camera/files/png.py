"""PNG, streamed. No library decodes part of one, so each band is made a PNG of its own."""

import re
import struct
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from camera.files.ahead import BAND_BYTES, ahead
from camera.files.chunks import Chunks
from camera.files.raster import NotStreamableError, check_size
from inspection.records import InputError

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_HEADER = struct.Struct(">IIBBBBB")
_GREY, _PALETTE = 0, 3
_SAMPLES = {_GREY: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}
_DECODED_WHOLE = (b"acTL", b"eXIf")
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_ROTATION_IN_TEXT = re.compile(rb"^Raw profile type exif|tiff:Orientation(=\"|>)[2-8]")
_MOST_BAND_ROWS = 1 << 16
"""libpng takes no more than a million."""


class PngRaster:
    white_is_zero = False

    def __init__(self, path: Path) -> None:
        self._file_bytes, self._file = path.stat().st_size, path.open("rb")
        try:
            self._read_directory()
        except BaseException:
            self._file.close()
            raise
        self.bits = None if self._depth == 16 else 8
        self._chunks = Chunks(self._decode())

    def read(self, top: int, bottom: int) -> NDArray[Any]:
        samples = self._chunks.read(top, bottom)
        if self._colour == _PALETTE or self._depth < 8:
            return self._looked_up(samples[..., 0])
        return samples[..., : 1 if samples.shape[2] < 3 else 3]

    def release(self, bottom: int) -> None:
        self._chunks.release(bottom)

    def close(self) -> None:
        self._chunks.close()
        self._file.close()

    def _looked_up(self, packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Each byte holds the palette numbers of one to eight pixels."""
        shifts = np.arange(8 - self._depth, -1, -self._depth)
        numbers = (np.arange(256)[:, None] >> shifts) & ((1 << self._depth) - 1)
        tables = self._palette[numbers].reshape(256, -1).T
        samples = cv2.merge([cv2.LUT(packed, table) for table in tables])
        pixels = np.asarray(samples, np.uint8).reshape(len(packed), -1, self._palette.shape[1])
        return np.ascontiguousarray(pixels[:, : self.width])

    def _read_directory(self) -> None:
        """All checksums are tested now: an inspection may never ask for the last rows."""
        fields = _HEADER.unpack_from(self._file.read(33), 16)
        self.width, self.height, self._depth, self._colour, _, _, whole = fields
        check_size(self.width, self.height, 0)
        if self._colour == _GREY and self._depth < 8:
            self._palette = np.linspace(0, 255, 1 << self._depth, dtype=np.uint8)[:, None]
        for kind, length in self._directory():
            checksum, start = isal_zlib.crc32(kind), b""
            for piece in self._pieces(length):
                checksum, start = isal_zlib.crc32(piece, checksum), start or piece
            needed = kind[:1].isupper()  # A chunk that is named in lower case holds no pixels.
            if self._file.read(4) != checksum.to_bytes(4) and needed:
                raise InputError("the file is truncated or damaged: a checksum is wrong")
            if kind == b"PLTE" and self._colour == _PALETTE:
                # As in viewers, a number that is not in the palette is black.
                self._palette = np.frombuffer(start.ljust(768, b"\0"), np.uint8).reshape(-1, 3)
            whole = whole or kind in _DECODED_WHOLE
            whole = whole or (kind in _TEXT and _ROTATION_IN_TEXT.search(start))
        if self._colour == _PALETTE and not hasattr(self, "_palette"):
            raise InputError("the file is damaged: it has no palette")
        if whole:
            raise NotStreamableError

    def _directory(self) -> Iterator[tuple[bytes, int]]:
        """Each chunk's kind and length, with the file at its data."""
        offset, spare = len(SIGNATURE), 1000 + 2 * self.height
        while True:
            self._file.seek(offset)
            start = self._file.read(8)
            if start[4:] == b"IEND":
                return
            length = int.from_bytes(start[:4])
            if len(start) < 8 or (offset := offset + length + 12) > self._file_bytes:
                raise InputError("the file is truncated: it has no end mark")
            if (spare := spare - (length < 64)) < 0:
                raise InputError("the file is damaged: it is cut into countless tiny chunks")
            yield start[4:], length

    def _pieces(self, length: int) -> Iterator[bytes]:
        for done in range(0, length, BAND_BYTES):
            yield self._file.read(min(BAND_BYTES, length - done))

    def _inflated(self, row_bytes: int) -> Generator[list[bytes], None, None]:
        """Each band's rows, still filtered, in pieces. One thread inflates the bands in turn."""
        lengths = (length for kind, length in self._directory() if kind == b"IDAT")
        pieces = (piece for length in lengths for piece in self._pieces(length))
        inflater = isal_zlib.decompressobj()

        def inflate(missing: int) -> list[bytes]:
            band = []
            while missing:
                piece = inflater.unconsumed_tail or next(pieces, b"")
                band.append(more := inflater.decompress(piece, missing))
                missing -= len(more)
                if not more and (inflater.eof or not piece):
                    raise InputError("the file is truncated: its data ends before its last row")
            return band

        step = min(max(BAND_BYTES // row_bytes, 1), _MOST_BAND_ROWS)
        sizes = (min(step, self.height - top) * row_bytes for top in range(0, self.height, step))
        return ahead((partial(inflate, size) for size in sizes), step * row_bytes, threads=1)

    def _decode(self) -> Generator[NDArray[Any], None, None]:
        """Rows are stored as differences from the one above, so each band starts with that one."""
        sample_bytes = -(-self.width * self._depth * _SAMPLES[self._colour] // 8)
        row_bytes = 1 + sample_bytes  # The first names the row's filter, and 0 is none.
        # Packed samples and palette numbers are filtered as 8-bit grey is.
        as_bytes = self._depth < 8 or self._colour == _PALETTE
        width, *form = (
            (sample_bytes, 8, _GREY) if as_bytes else (self.width, self._depth, self._colour)
        )
        above = bytes(sample_bytes)
        with closing(self._inflated(row_bytes)) as bands:
            for pieces in bands:
                filtered = b"".join((b"\0", above, *pieces))
                header = _HEADER.pack(width, len(filtered) // row_bytes, *form, 0, 0, 0)
                data = imagecodecs.deflate_encode(filtered, level=0)
                parts = *_chunk(b"IHDR", header), *_chunk(b"IDAT", data), *_chunk(b"IEND")
                band = np.atleast_3d(imagecodecs.png_decode(b"".join((SIGNATURE, *parts))))
                above = band[-1].astype(band.dtype.newbyteorder(">")).tobytes()
                yield band[1:]


def _chunk(kind: bytes, data: bytes | bytearray = b"") -> tuple[bytes | bytearray, ...]:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return len(data).to_bytes(4), kind, data, checksum.to_bytes(4)
