"""Proves that a JPEG is whole. A decoder fills in what is missing, and at most warns."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import simplejpeg

from inspection.records import InputError

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_PROGRESSIVE, _SCAN, _END = 0xC2, 0xDA, 0xD9
_MOST_SEGMENTS = 100_000
_MOST_SCANS = 100
"""Writers make about ten, and each is a pass over the whole image."""
_MISSING_DATA = re.compile("premature end|bad (Huffman|arithmetic) code|instead of RST", re.I)


def check_whole(path: Path, pixels: int) -> None:
    data = np.memmap(path, mode="r").data
    if 8 * len(data) < pixels // 64:
        raise InputError("the file is truncated: it has less than a bit for each 8 x 8 pixels")
    _check_scans(data)
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        # Cameras write harmless oddities too, such as padding. Pillow judges those.
        if _MISSING_DATA.search(str(error)):
            raise InputError(f"the file is truncated or damaged: {error}") from error


def _check_scans(data: memoryview) -> None:
    """A progressive file that lacks its last scans decodes without a warning, only blurred."""
    scans, unfinished = 0, set[tuple[int, int]]()
    for marker, body in islice(_segments(data), _MOST_SEGMENTS):
        if marker == _PROGRESSIVE:
            unfinished = {(part, coefficient) for part in body[6::3] for coefficient in range(64)}
        elif marker == _SCAN:
            if (scans := scans + 1) > _MOST_SCANS:
                raise InputError(f"the file is damaged: it has over {_MOST_SCANS} scans")
            first, last, bits = body[-3:]
            if not bits & 15:  # The scan holds the lowest bit of these coefficients.
                unfinished -= {(part, c) for part in body[1:-3:2] for c in range(first, last + 1)}
        elif marker == _END:
            if unfinished:
                raise InputError("the file is truncated: its last scans are missing")
            return
    raise InputError("the file is truncated or damaged: it has no end mark")


def _segments(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while found := _MARKER.search(data, at):
        start = found.end()
        at = start + int.from_bytes(data[start : start + 2])
        yield data[start - 1], data[start + 2 : at]
