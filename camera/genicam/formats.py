"""Pixel formats, each reduced to its eight highest bits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class PixelFormat(NamedTuple):
    """A row is a series of little-endian groups of bytes, each with one or more whole pixels."""

    code: int
    """In the Pixel Format Naming Convention."""
    group_bytes: int
    first_bits: tuple[int, ...]
    """For each pixel of a group, the bit at which its highest eight begin."""

    @property
    def group_px(self) -> int:
        return len(self.first_bits)

    def row_bytes(self, columns: int) -> int:
        return columns // self.group_px * self.group_bytes

    def unpack(self, data: bytes, offset: int, stride: int, out: NDArray[np.uint8]) -> None:
        """Fill `out` from rows that start at `offset`, `stride` bytes apart."""
        for index, first_bit in enumerate(self.first_bits):
            byte, shift = divmod(first_bit, 8)
            pixels = out[:, index :: self.group_px]
            dtype, strides = "<u2" if shift else "u1", (stride, self.group_bytes)
            words = np.ndarray(pixels.shape, dtype, data, offset + byte, strides)
            if shift:
                np.right_shift(words, shift, out=pixels, casting="unsafe")
            else:
                np.copyto(pixels, words)


FORMATS = {
    "Mono8": PixelFormat(0x01080001, 1, (0,)),
    "Mono10": PixelFormat(0x01100003, 2, (2,)),
    "Mono12": PixelFormat(0x01100005, 2, (4,)),
    "Mono14": PixelFormat(0x01100025, 2, (6,)),
    "Mono16": PixelFormat(0x01100007, 2, (8,)),
    "Mono10p": PixelFormat(0x010A0046, 5, (2, 12, 22, 32)),
    "Mono12p": PixelFormat(0x010C0047, 3, (4, 16)),
    # GigE Vision's older packing keeps the low bits of both pixels in the middle byte.
    "Mono10Packed": PixelFormat(0x010C0004, 3, (0, 16)),
    "Mono12Packed": PixelFormat(0x010C0006, 3, (0, 16)),
}
