"""Where the rows lie in a buffer, and whether it follows the one before."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from genicam import gentl
from numpy.typing import NDArray

from camera.flat_field import Corrector
from camera.framing.protocol import Block
from camera.genicam.faults import CameraError, Code
from camera.genicam.formats import PixelFormat

_LAST_SHORT_ID = 0xFFFF
_LONGEST_GAP = 256
_PFNC_NAMESPACES = (
    None,
    gentl.PIXELFORMAT_NAMESPACE_IDS.PIXELFORMAT_NAMESPACE_GEV,
    gentl.PIXELFORMAT_NAMESPACE_IDS.PIXELFORMAT_NAMESPACE_PFNC_32BIT,
)


def told(module: Any, name: str) -> int | None:
    """A number that producers need not give. Any other failure to give it is an error."""
    try:
        return int(getattr(module, name))
    except (
        gentl.NotImplementedException,
        gentl.NotAvailableException,
        gentl.NoDataException,
        gentl.InvalidParameterException,
        gentl.InvalidIdException,
    ):
        return None


def buffers_between(last_id: int, frame_id: int) -> int:
    """How many are missing. Raises CameraError if the IDs do not say."""
    missing = frame_id - last_id - 1
    if frame_id < last_id <= _LAST_SHORT_ID:  # GigE Vision 1 goes from 65535 to 1; others to 0.
        missing = _LAST_SHORT_ID - last_id + max(frame_id - 1, 0)
    if not 0 <= missing <= _LONGEST_GAP:
        message = f"the frame ID went from {last_id} to {frame_id}"
        raise CameraError(message, Code.FRAME_GAP, rows_lost=True)
    return missing


@dataclass(frozen=True)
class Layout:
    """What the camera said, before it started, that it would send."""

    columns: int
    buffer_rows: int
    pixel_format: PixelFormat

    def block(self, buffer: Any, corrector: Corrector | None) -> Block:
        """The rows of a complete buffer. Raises CameraError if it has another layout."""
        self._check(buffer)
        data, offset = buffer.raw_buffer, told(buffer, "image_offset") or 0
        padding = told(buffer, "padding_x") or 0
        stride = self.pixel_format.row_bytes(self.columns) + padding
        # Producers mark a short buffer in any of three ways, and leave old rows in the rest of it.
        delivered, filled = told(buffer, "delivered_image_height"), told(buffer, "size_filled")
        size = len(data) if filled is None or (delivered and not filled) else min(filled, len(data))
        rows = min(
            delivered or self.buffer_rows,
            told(buffer, "height") or self.buffer_rows,
            max(size - offset + padding, 0) // stride,
        )

        def fill(done: int, out: NDArray[np.uint8]) -> None:
            self.pixel_format.unpack(data, offset + done * stride, stride, out)
            if corrector:
                corrector.correct(out)

        return Block(rows, fill)

    def _check(self, buffer: Any) -> None:
        columns, code = told(buffer, "width"), told(buffer, "pixel_format")
        rows = max(told(buffer, "height") or 0, told(buffer, "delivered_image_height") or 0)
        if columns and columns != self.columns:
            change = f"{columns} columns, not {self.columns}"
        elif rows > self.buffer_rows:
            change = f"{rows} rows, not {self.buffer_rows}"
        elif (
            code
            and code != self.pixel_format.code
            and told(buffer, "pixel_format_name_space") in _PFNC_NAMESPACES
        ):
            change = f"the pixel format {code:#010x}, not {self.pixel_format.code:#010x}"
        elif (
            self.pixel_format.group_bytes == 2
            and told(buffer, "pixel_endianness") == gentl.PIXELENDIANNESS_IDS.PIXELENDIANNESS_BIG
        ):
            change = "big-endian pixels"
        else:
            return
        raise CameraError(f"a buffer came with {change}", Code.FORMAT_CHANGED, rows_lost=True)
