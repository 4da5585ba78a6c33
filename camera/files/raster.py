"""What each file format provides: its samples, a band at a time."""

from typing import Any, Protocol

from numpy.typing import NDArray

from inspection.records import InputError

MAX_COLUMNS = 131_072
MAX_ROWS = 1 << 20
MAX_PIXELS = 1 << 33
"""Twenty 16k frames."""
MAX_DECODED_BYTES = 1 << 31
"""For what has to be decoded in one piece: a JPEG, say, or one strip or tile of a TIFF."""


class NotStreamableError(Exception):
    """The image is rotated or stored in an unusual way; decode it whole."""


class Raster(Protocol):
    width: int
    height: int
    bits: int | None
    """Of a sample. None if the file holds 16 and does not say how many are in use."""
    white_is_zero: bool
    """Whether `read` has inverted the stored samples."""

    def read(self, top: int, bottom: int) -> NDArray[Any]:
        """(rows, width, 1 or 3) unsigned samples, grey or RGB, with 0 for black."""

    def release(self, bottom: int) -> None: ...

    def close(self) -> None: ...


def check_size(width: int, height: int, decoded_bytes: int) -> None:
    """Refuse by the header alone, before any memory is spent."""
    if not width or not height:
        raise InputError("the image has no pixels")
    if width > MAX_COLUMNS or height > MAX_ROWS or width * height > MAX_PIXELS:
        raise InputError(
            f"the image is too large: {width} x {height} px, where the limits are "
            f"{MAX_COLUMNS} columns, {MAX_ROWS} rows and {MAX_PIXELS} pixels"
        )
    if decoded_bytes > MAX_DECODED_BYTES:
        raise InputError(
            f"the image is too large: {width} x {height} px would take {decoded_bytes >> 20} MiB "
            f"at once, where the limit is {MAX_DECODED_BYTES >> 20}; save it as a TIFF in strips"
        )


def check_single(images: int) -> None:
    if images > 1:
        raise InputError("the file holds several images, and only one would be inspected")
