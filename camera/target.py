"""Measures a rectangular target in a scan, to give millimetres per pixel."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box
from inspection.records import InputError

_OVERVIEW_PX = 1000
_SMALLEST_PX = 100
_LEAST_CONTRAST = 16
_LEAST_FILL = 0.95
_MOST_TURN_DEG = 1.0
"""A target that is turned by this much measures 0.015% too large."""
_WANTED = "scan one plain rectangle, brighter or darker than the background on all four sides"


def target_size_px(image: NDArray[np.uint8]) -> tuple[float, float]:
    """Width and height through the target's middle, to a fraction of a pixel."""
    step = math.ceil(max(image.shape) / _OVERVIEW_PX)
    box, turn_deg = _find(image, step)
    if turn_deg > _MOST_TURN_DEG:
        raise InputError(
            f"the target is turned by {turn_deg:.1f} degrees; lay it square to within "
            f"{_MOST_TURN_DEG:g}, and check that the camera is square to the travel"
        )
    slack_px = 2 * step + 8 + math.ceil(max(box.width, box.height) * math.radians(turn_deg))
    return (
        _chord(image, (box.left, box.right), (box.top, box.bottom), slack_px),
        _chord(image.T, (box.top, box.bottom), (box.left, box.right), slack_px),
    )


def _find(image: NDArray[np.uint8], step: int) -> tuple[Box, float]:
    """The target's box, to within `step`, and the angle by which it is turned."""
    if min(image.shape) < _SMALLEST_PX:
        raise InputError(f"the scan must be at least {_SMALLEST_PX} px each way")
    small = cv2.medianBlur(np.ascontiguousarray(image[::step, ::step]), 3)
    background = np.median(np.concatenate((small[0], small[-1], small[:, 0], small[:, -1])))
    contrast = np.abs(small - background).astype(np.uint8)
    # Low, so that a target whose light falls off at its sides stays whole.
    level = max(_LEAST_CONTRAST, 0.25 * float(np.percentile(contrast, 99.5)))
    mask = (contrast > level).astype(np.uint8)
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        raise InputError(f"no target stands out: {_WANTED}")
    outline = max(outlines, key=cv2.contourArea)
    left, top, width, height = cv2.boundingRect(outline)
    _, sides, angle_deg = cv2.minAreaRect(outline)
    if min(width, height) * step < _SMALLEST_PX:
        raise InputError(f"the target must be at least {_SMALLEST_PX} px each way")
    if not (0 < left < mask.shape[1] - width and 0 < top < mask.shape[0] - height):
        raise InputError(f"the target reaches the edge of the scan: {_WANTED}")
    if cv2.contourArea(outline) < _LEAST_FILL * math.prod(sides):
        raise InputError(f"the target is not a rectangle: {_WANTED}")
    box = Box(left * step, top * step, (left + width) * step, (top + height) * step)
    return box, abs((angle_deg + 45) % 90 - 45)


def _chord(
    image: NDArray[np.uint8], ends: tuple[int, int], sides: tuple[int, int], slack_px: int
) -> float:
    """The length along a row, averaged over the middle sixteenth of the rows between `sides`."""
    middle, half = sum(sides) // 2, (sides[1] - sides[0]) // 32
    profile = image[middle - half : middle + half].mean(axis=0)
    return _edge(profile, ends[1], slack_px) - _edge(profile, ends[0], slack_px)


def _edge(profile: NDArray[np.float64], near: int, slack_px: int) -> float:
    """Where a sharp step would lie that has the same area under it as the blurred one."""
    start = max(near - 2 * slack_px, 0)
    window = profile[start : near + 2 * slack_px]
    flat = max(min(near - start, start + len(window) - near) // 2, 1)
    before, after = window[:flat].mean(), window[-flat:].mean()
    if abs(before - after) < _LEAST_CONTRAST / 2:
        raise InputError(f"an edge of the target is not clear: {_WANTED}")
    return float(start + ((window - after) / (before - after)).sum())
