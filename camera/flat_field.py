"""Flat-field correction: each column's dark level and gain, from a dark and a white scan."""

from pathlib import Path
from typing import Annotated, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from camera.files.raster import MAX_COLUMNS
from camera.files.text import read_text
from inspection.appearance.cells import running_median
from inspection.parsing import parse_json
from inspection.records import InputError, Record
from inspection.rows import Rows

MAX_GAIN = 4

_MAX_FILE_BYTES = 8 << 20
_FEWEST_ROWS = 32
_LEAST_SPAN = 32
_MOST_CLIPPED = 0.01
_DIRT_DIP, _DIRT_REACH_PX = 0.2, 64
_READ_ROWS = 512
_CACHED_ROWS = 32
"""Corrected at a time, so that the second pass finds them in the cache."""


class FlatField(Record):
    """A pixel becomes (pixel - dark) x gain, rounded and held within 0 to 255."""

    dark: tuple[Annotated[int, Field(ge=0, le=255)], ...]
    gain: tuple[Annotated[float, Field(gt=0, le=MAX_GAIN)], ...]

    @model_validator(mode="after")
    def _same_columns(self) -> Self:
        if len(self.dark) != len(self.gain):
            raise ValueError(f"dark has {len(self.dark)} columns, but gain has {len(self.gain)}")
        return self


class Corrector:
    def __init__(self, field: FlatField) -> None:
        self._dark = np.tile(np.array(field.dark, np.uint8), (_CACHED_ROWS, 1))
        self._gain = np.tile(np.array(field.gain, np.float32), (_CACHED_ROWS, 1))

    def correct(self, pixels: NDArray[np.uint8]) -> None:
        """In place, on whole rows."""
        for top in range(0, len(pixels), _CACHED_ROWS):
            rows = pixels[top : top + _CACHED_ROWS]
            cv2.subtract(rows, self._dark[: len(rows)], rows)
            cv2.multiply(rows, self._gain[: len(rows)], rows, dtype=cv2.CV_8U)


def measure_flat_field(dark_scan: Rows, white_scan: Rows) -> FlatField:
    """Brings every lit column to the median one's level. Unlit ends of the sensor keep gain 1."""
    if dark_scan.width != white_scan.width:
        raise InputError(
            f"the dark scan has {dark_scan.width} columns, but the white one has {white_scan.width}"
        )
    dark = np.rint(_columns(dark_scan, "dark"))
    span = _columns(white_scan, "white") - dark
    bright = np.percentile(span, 95)
    if bright < _LEAST_SPAN:
        raise InputError(
            f"the white scan must be at least {_LEAST_SPAN} grey levels above the dark one, "
            f"not {bright:.0f}; are they swapped?"
        )
    lit = np.flatnonzero(span > bright / MAX_GAIN)
    first, lit_span = lit[0], span[lit[0] : lit[-1] + 1].astype(np.float32)
    level = np.median(lit_span)
    # Dirt would be calibrated away, and with it the contrast of every defect behind it. The light
    # may fall off steeply at the ends.
    dirty = lit_span < (1 - _DIRT_DIP) * running_median(lit_span, _DIRT_REACH_PX)
    dirty[:_DIRT_REACH_PX] = dirty[-_DIRT_REACH_PX:] = False
    dirty |= lit_span <= bright / MAX_GAIN
    if dirty.any():
        raise InputError(
            f"the white scan has a dark streak at column {first + dirty.argmax()}: "
            "clean the optics and the target, and scan it again"
        )
    gain = np.ones(len(span))
    gain[first : first + len(lit_span)] = np.minimum(level / lit_span, MAX_GAIN)
    return FlatField(dark=dark.astype(int).tolist(), gain=gain.round(4).tolist())


def load_flat_field(path: Path, columns: int) -> FlatField:
    try:
        field = parse_json(read_text(path, _MAX_FILE_BYTES), FlatField, 2 * MAX_COLUMNS + 2)
    except InputError as error:
        raise InputError(f"the flat field {path}: {error}") from error
    if len(field.gain) != columns:
        raise InputError(f"the flat field {path} has {len(field.gain)} columns, not {columns}")
    return field


def _columns(scan: Rows, name: str) -> NDArray[np.float64]:
    """Each column's mean."""
    if scan.height < _FEWEST_ROWS:
        raise InputError(f"the {name} scan needs {_FEWEST_ROWS} rows or more, not {scan.height}")
    total, clipped = np.zeros(scan.width), np.zeros(scan.width)
    for top in range(0, scan.height, _READ_ROWS):
        scan.release(top)
        rows = scan.read(top, min(top + _READ_ROWS, scan.height))[..., 0]
        total += rows.sum(axis=0)
        clipped += (rows == 255).sum(axis=0)
    if clipped.max() > _MOST_CLIPPED * scan.height:
        raise InputError(
            f"the {name} scan is saturated at column {clipped.argmax()}: shorten the exposure"
        )
    return total / scan.height
