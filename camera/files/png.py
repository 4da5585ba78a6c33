"""A large PNG, streamed. No library decodes part of one, so each band is made a PNG of its own."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from camera.files.chunks import Chunks
from camera.files.raster import NotStreamableError, check_size
from inspection.records import InputError

SIGNATURE = b"\x89PNG\r\n\x1a\n"
LEAST_STREAMED_PX = 1 << 24
BAND_BYTES = 4 << 20

_HEADER = struct.Struct(">IIBBBBB")
_GREY, _PALETTE = 0, 3
_SAMPLES = {_GREY: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}
_DECODED_WHOLE = (b"acTL", b"eXIf")


class PngRaster:
    white_is_zero = False

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        try:
            self._read_directory()
        except BaseException:
            self._file.close()
            raise
        self.bits = 8 if self._colour == _PALETTE else None if self._depth == 16 else self._depth
        self._chunks = Chunks(self._decode())

    def read(self, top: int, bottom: int) -> NDArray[Any]:
        samples = self._chunks.read(top, bottom)
        if self._depth < 8:
            shifts = np.arange(8 - self._depth, -1, -self._depth, dtype=np.uint8)
            unpacked = (samples >> shifts) & np.uint8((1 << self._depth) - 1)
            samples = unpacked.reshape(len(samples), -1, 1)[:, : self.width]
        if self._colour == _PALETTE:
            return np.asarray(self._palette[samples[..., 0]])
        return samples[..., : 1 if samples.shape[2] < 3 else 3]

    def release(self, bottom: int) -> None:
        self._chunks.release(bottom)

    def close(self) -> None:
        self._file.close()

    def _read_directory(self) -> None:
        fields = _HEADER.unpack_from(self._file.read(33), 16)
        self.width, self.height, self._depth, self._colour, _, _, interlaced = fields
        if interlaced or self.width * self.height < LEAST_STREAMED_PX:
            raise NotStreamableError
        check_size(self.width, self.height, 0)
        self._data: list[tuple[int, int]] = []
        while len(start := self._file.read(8)) == 8 and start[4:] != b"IEND":
            offset, length = self._file.tell(), int.from_bytes(start[:4])
            if start[4:] in _DECODED_WHOLE:
                raise NotStreamableError
            if start[4:] == b"IDAT":
                self._data.append((offset, length))
            elif start[4:] == b"PLTE":
                colours = self._file.read(min(length, 768))
                self._palette = np.frombuffer(colours, np.uint8).reshape(-1, 3)
            self._file.seek(offset + length + 4)
        if len(start) < 8:
            raise InputError("the file is truncated: it has no end mark")

    def _compressed(self) -> Iterator[bytes]:
        for offset, length in self._data:
            self._file.seek(offset)
            checksum = zlib.crc32(b"IDAT")
            for done in range(0, length, BAND_BYTES):
                piece = self._file.read(min(BAND_BYTES, length - done))
                checksum = zlib.crc32(piece, checksum)
                if done + BAND_BYTES >= length and self._file.read(4) != checksum.to_bytes(4):
                    raise InputError("the file is damaged: a checksum is wrong")
                yield piece

    def _decode(self) -> Iterator[NDArray[Any]]:
        """Rows are stored as differences from the one above, so each band starts with that one."""
        row_bytes = -(-self.width * self._depth * _SAMPLES[self._colour] // 8)
        # Packed samples and palette numbers are filtered as 8-bit grey is.
        as_bytes = self._depth < 8 or self._colour == _PALETTE
        width, *form = (
            (row_bytes, 8, _GREY) if as_bytes else (self.width, self._depth, self._colour)
        )
        inflater, pieces, above = zlib.decompressobj(), self._compressed(), bytes(row_bytes)
        step = max(BAND_BYTES // row_bytes, 1)
        for top in range(0, self.height, step):
            rows = min(step, self.height - top) + 1
            filtered = bytearray(b"\0" + above)
            while missing := rows * (row_bytes + 1) - len(filtered):
                piece = inflater.unconsumed_tail or next(pieces, b"")
                filtered += (more := inflater.decompress(piece, missing))
                if not piece and not more:
                    raise InputError("the file is truncated: its data ends before its last row")
            header = _chunk(b"IHDR", _HEADER.pack(width, rows, *form, 0, 0, 0))
            data = _chunk(b"IDAT", zlib.compress(filtered, 0))
            band = np.atleast_3d(
                imagecodecs.png_decode(SIGNATURE + header + data + _chunk(b"IEND"))
            )
            above = band[-1].astype(band.dtype.newbyteorder(">")).tobytes()
            yield band[1:]


def _chunk(kind: bytes, data: bytes = b"") -> bytes:
    return len(data).to_bytes(4) + kind + data + zlib.crc32(data, zlib.crc32(kind)).to_bytes(4)
