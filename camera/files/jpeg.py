"""Proves that a JPEG is whole. A decoder fills in what is missing, and at most warns."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simplejpeg

from inspection.records import InputError

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_PROGRESSIVE, _START, _END, _SCAN = 0xC2, 0xD8, 0xD9, 0xDA
_SEQUENTIAL, _METADATA = (0xC0, 0xC1), range(0xE0, 0xF0)
_ALL_COEFFICIENTS = bytes((0, 63, 0))
_MOST_SEGMENTS = 100_000
_MOST_SCANS = 100
"""Writers make about ten, and each is a pass over the whole image."""
_MISSING_DATA = re.compile("premature end|bad (Huffman|arithmetic) code|instead of RST", re.I)


class _Segment(NamedTuple):
    marker: int
    body: memoryview
    after: memoryview
    """Up to the next marker: a scan's coded pixels, or else padding."""


def check_whole(path: Path, pixels: int) -> None:
    data = np.memmap(path, mode="r").data
    if 8 * len(data) < pixels // 64:
        raise InputError("the file is truncated: it has less than a bit for each 8 x 8 pixels")
    segments = _segments(data)
    _check_scans(segments)
    try:
        plain = b"".join(_without_oddities(segments))
        simplejpeg.decode_jpeg(plain, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        # Cameras also pad the coded pixels, which is harmless. Pillow judges the rest.
        if _MISSING_DATA.search(str(error)):
            raise InputError(f"the file is truncated or damaged: {error}") from error


def _segments(data: memoryview) -> list[_Segment]:
    """Those before the end mark."""
    segments: list[_Segment] = []
    found = _MARKER.search(data)
    while found and len(segments) < _MOST_SEGMENTS:
        start = found.end()
        if (marker := data[start - 1]) == _END:
            return segments
        end = start + int.from_bytes(data[start : start + 2])
        if found := _MARKER.search(data, end):
            segments.append(_Segment(marker, data[start + 2 : end], data[end : found.start()]))
    raise InputError("the file is truncated or damaged: it has no end mark")


def _check_scans(segments: list[_Segment]) -> None:
    """A progressive file that lacks its last scans decodes without a warning, only blurred."""
    scans, unfinished = 0, set[tuple[int, int]]()
    for marker, body, _ in segments:
        if marker == _PROGRESSIVE:
            unfinished = {(part, coefficient) for part in body[6::3] for coefficient in range(64)}
        elif marker == _SCAN:
            if (scans := scans + 1) > _MOST_SCANS:
                raise InputError(f"the file is damaged: it has over {_MOST_SCANS} scans")
            first, last, bits = body[-3:]
            if not bits & 15:  # The scan holds the lowest bit of these coefficients.
                unfinished -= {(part, c) for part in body[1:-3:2] for c in range(first, last + 1)}
    if unfinished:
        raise InputError("the file is truncated: its last scans are missing")


def _without_oddities(segments: list[_Segment]) -> Iterator[bytes | memoryview]:
    """The decoder tells only its first warning, so a harmless one would hide missing rows."""
    sequential = any(segment.marker in _SEQUENTIAL for segment in segments)
    yield bytes((0xFF, _START))
    for marker, body, after in segments:
        if marker not in _METADATA:
            yield bytes((0xFF, marker)) + (len(body) + 2).to_bytes(2)
            yield bytes(body[:-3]) + _ALL_COEFFICIENTS if marker == _SCAN and sequential else body
            if marker == _SCAN:
                yield after
    yield bytes((0xFF, _END))
