"""Pictures of defects, cut while their rows are still in hand."""

from collections.abc import Iterable
from typing import NamedTuple

from inspection.detections import Detection
from inspection.geometry import Box
from inspection.rows import Pixels, Strip

_MARGIN_PX = 40
_BUDGET_BYTES = 64 << 20


class Crop(NamedTuple):
    box: Box
    pixels: Pixels


class Crops:
    """One panel's crops. Once they fill a fixed budget, later defects get none."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._crops: dict[Detection, Crop] = {}
        self._bytes = 0

    def cut(self, strip: Strip, detections: Iterable[Detection]) -> None:
        for detection in detections:
            if self._bytes < _BUDGET_BYTES and len(self._crops) != self._most:
                box = detection.box.grown(_MARGIN_PX) & strip.box
                self._crops[detection] = Crop(box, strip.cut(box))
                self._bytes += self._crops[detection].pixels.nbytes

    def of(self, detection: Detection) -> Crop | None:
        return self._crops.get(detection)
