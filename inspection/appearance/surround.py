"""What lies around the plate: the conveyor, and anything lit that should not be there."""

from collections.abc import Iterator

import cv2
import numpy as np

from inspection.appearance.cells import Grey, percentiles, resized, runs
from inspection.appearance.outline import Outline
from inspection.geometry import Box

RIM_PX = 4
"""How far outside the region the plate must have ended. No rated defect fits in the gap."""
_OVERHANG_PX = 48
_SKETCH_PX = 64
_STRAY_PX = 256
_END_ROWS = 128


class Surround:
    """Samples of the whole frame. Rows may come in any order, twice, and on several threads."""

    def __init__(self, frame: Box) -> None:
        self._frame = frame
        self._sketch = np.zeros(
            (-(-frame.height // _SKETCH_PX), frame.width // _SKETCH_PX), np.uint8
        )
        rows = min(_END_ROWS, frame.height // 2)
        ends = frame._replace(bottom=rows), frame._replace(top=frame.bottom - rows)
        self._ends = [_Window(box) for box in ends]
        self._rim: dict[str, _Window] = {}

    def watch_rim(self, region: Box) -> None:
        """From now on, keep a line of pixels just outside each side of `region`."""
        left, top, right, bottom = region.grown(RIM_PX)
        lines = {
            "left": region._replace(left=left, right=left + 1),
            "top": region._replace(top=top, bottom=top + 1),
            "right": region._replace(left=right - 1, right=right),
            "bottom": region._replace(top=bottom - 1, bottom=bottom),
        }
        self._rim = {side: _Window(box) for side, box in lines.items() if (box & self._frame).area}

    def add(self, top: int, rows: Grey) -> None:
        """Rows from `top` on, at the frame's full width."""
        for window in (*self._ends, *self._rim.values()):
            window.add(top, rows)
        columns = self._sketch.shape[1]
        lines = rows[-top % _SKETCH_PX :: _SKETCH_PX, : columns * _SKETCH_PX : 8]
        if lines.size:
            first = -(-top // _SKETCH_PX)
            self._sketch[first : first + len(lines)] = resized(lines, columns, len(lines))

    def conveyor_level(self) -> float:
        """That of the rim's darkest side, or of the frame's darkest parts if those are darker.

        0 when the region fills the frame.
        """
        if not self._rim or not self._sketch.size:
            return 0.0
        sides = (percentiles(line.pixels, 50)[0] for line in self._rim.values())
        return min(*sides, *percentiles(self._sketch, 5))

    def overhangs(self, lit: float) -> list[str]:
        """The sides on which something brighter than `lit` goes on beyond the region."""
        return [s for s, line in self._rim.items() if runs(line.pixels.ravel() > lit, _OVERHANG_PX)]

    def strays(self, plate: Outline, lit: float) -> Iterator[Box]:
        """Large things brighter than `lit` away from the plate, such as a piece of another."""
        bright = (self._sketch > lit).view(np.uint8)
        left, top, right, bottom = (max(px // _SKETCH_PX, 0) for px in plate.hull.grown(_SKETCH_PX))
        bright[top : bottom + 1, left : right + 1] = 0
        if plate.on_conveyor and bright.any():
            for x, y, width, height, _ in cv2.connectedComponentsWithStats(bright)[2][1:].tolist():
                if min(width, height) * _SKETCH_PX >= _STRAY_PX:
                    yield (
                        Box(*(n * _SKETCH_PX for n in (x, y, x + width, y + height))) & self._frame
                    )

    def conveyor_rows(self, plate: Outline) -> tuple[Grey, Grey]:
        """Those of the frame's first and last rows that lie before and after the plate."""
        before, after = self._ends
        clear = plate.hull.grown(2 * RIM_PX) if plate.on_conveyor else self._frame
        skipped = max(clear.bottom - after.box.top, 0)
        return before.pixels[: max(clear.top, 0)], after.pixels[skipped:]


class _Window:
    def __init__(self, box: Box) -> None:
        self.box = box
        self.pixels: Grey = np.zeros((box.height, box.width), np.uint8)

    def add(self, top: int, rows: Grey) -> None:
        box = self.box
        first, last = max(box.top, top), min(box.bottom, top + len(rows))
        if first < last:
            part = rows[first - top : last - top, box.left : box.right]
            self.pixels[first - box.top : last - box.top] = part
