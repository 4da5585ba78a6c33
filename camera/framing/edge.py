"""Framing for a free-running camera, by each plate's leading edge."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from camera.framing.protocol import Block, Loss
from camera.ring import Ring
from camera.writer import PanelWriter
from inspection.geometry import Box
from inspection.results import Fault

EDGE_MISSED = "edge_missed"
NO_GAP = "no_gap"
RUN_ROWS = 16
"""So many lit rows in a row are a plate, and so many dark ones a gap. Fewer are dirt or a flaw."""

_STEP_ROWS = 512
_SAMPLES = 256
_LIT_SHARE = 0.25


class EdgeFinder:
    """Finds where plates begin, whatever the blocks in which rows come."""

    def __init__(self, plate: Box, level: int) -> None:
        self._columns = slice(plate.left, plate.right, max(plate.width // _SAMPLES, 1))
        self._level = level
        self._contrary_rows = 0
        self.plate_since: int | None = None
        """The first row of the plate that is under the camera."""

    def edges(self, top: int, pixels: NDArray[np.uint8]) -> list[int]:
        """Leading edges, each given up to `RUN_ROWS` rows after it has passed."""
        found = []
        lit_rows = (pixels[:, self._columns] > self._level).mean(axis=1) > _LIT_SHARE
        for row, lit in enumerate(lit_rows.tolist(), start=top):
            on_plate = self.plate_since is not None
            self._contrary_rows = 0 if lit == on_plate else self._contrary_rows + 1
            if self._contrary_rows == RUN_ROWS:
                self._contrary_rows, self.plate_since = 0, None
                if lit:
                    self.plate_since = row + 1 - RUN_ROWS
                    found.append(self.plate_since)
        return found


class EdgeFramer:
    """Cuts a frame around each plate, so that its leading edge lies at row `plate.top`.

    A frame begins before its edge is seen, and frames of close plates overlap, so recent rows are
    kept. Rows are numbered as they arrive.
    """

    def __init__(self, writer: PanelWriter, frame_wh: tuple[int, int], plate: Box, level: int):
        self._writer, self._plate = writer, plate
        columns, self._frame_rows = frame_wh
        self._finder = EdgeFinder(plate, level)
        # An edge this soon after the last is the far side of a dark band across the same plate.
        self._closest_rows = plate.height * 9 // 10
        kept = max(self._frame_rows - self._closest_rows, plate.top + RUN_ROWS)
        self._recent = Ring(kept + _STEP_ROWS, columns)
        self._arrived = self._unbroken_from = self._next_edge_from = 0
        self._starts: deque[int] = deque()
        self._next_row = 0
        self._skipped_edge: int | None = None
        self._without_gap = False

    @property
    def expecting(self) -> bool:
        return self._writer.rows_left > 0

    def take(self, block: Block) -> None:
        first = self._arrived
        for done in range(0, block.rows, _STEP_ROWS):
            bottom = first + min(done + _STEP_ROWS, block.rows)
            for span in self._recent.spans(self._arrived, bottom):
                block.fill(self._arrived - first, span)
                for edge in self._finder.edges(self._arrived, span):
                    if edge >= self._next_edge_from:
                        self._starts.append(edge - self._plate.top)
                        self._next_edge_from = edge + self._closest_rows
                    else:
                        self._skipped_edge = edge
                self._arrived += len(span)
                self._watch_skipped_edge()
            self._write_frames()
        self._watch_for_gap()

    def lose(self, loss: Loss) -> None:
        self._writer.fail(loss.fault.code, loss.fault.message)
        while self._starts:
            self._starts.pop()
            self._writer.begin(self._frame_rows)
            self._writer.fail(loss.fault.code, loss.fault.message)
        if loss.buffers:
            self._unbroken_from, self._next_edge_from = self._arrived, 0

    def trigger(self, part_id: str | None) -> str | None:
        return "the camera runs free, and panels are found by their leading edge"

    def _write_frames(self) -> None:
        while True:
            bottom = min(self._arrived, self._next_row + self._writer.rows_left)
            for span in self._recent.spans(self._next_row, bottom):
                self._write(span)
            self._next_row = bottom
            if self.expecting or not self._starts:
                return
            self._next_row = self._starts.popleft()
            self._writer.begin(self._frame_rows)
            if self._next_row < self._unbroken_from:
                self._writer.fail(EDGE_MISSED, "the start of this plate's frame was not scanned")

    def _write(self, rows: NDArray[np.uint8]) -> None:
        self._writer.write(len(rows), lambda done, out: np.copyto(out, rows[done:][: len(out)]))

    def _watch_skipped_edge(self) -> None:
        """What runs on well past the last plate's end is another plate, and must get a record."""
        skipped, overdue = self._skipped_edge, self._next_edge_from + self._plate.height // 5
        if skipped is not None and skipped == self._finder.plate_since and self._arrived > overdue:
            self._starts.append(self._unbroken_from - 1)  # It fails as a frame that was missed.
            self._skipped_edge = None

    def _watch_for_gap(self) -> None:
        since = self._finder.plate_since
        without_gap = since is not None and self._arrived - since > 2 * self._frame_rows
        if without_gap and not self._without_gap:
            problem = (
                "the camera has seen no gap between plates for two frames: clear the conveyor, "
                "or raise edge_level above its grey level"
            )
            self._writer.report(problem)
            self.lose(Loss(0, Fault(code=NO_GAP, message=problem)))
        elif self._without_gap and not without_gap:
            self._writer.report(None)
        self._without_gap = without_gap
