"""The simulated line: a source that delivers good and bad plates at a camera's pace."""

import itertools
import secrets
import time
import zlib
from functools import partial
from typing import Literal, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from camera.simulator.defocus import Defocus, render_defocused
from camera.simulator.plates import FRAME_WH, PLATE, SimulatedFrame, product_look
from camera.writer import STILL_SCANNING, PanelWriter
from inspection.recipes import Roi
from inspection.records import Record

_BLOCK_ROWS = 250
_BEAT_S, _HANG_S = 0.25, 30


class SimulatedLine(Record):
    kind: Literal["simulated"] = "simulated"
    line_rate_hz: float = Field(20_000, gt=0)
    period_s: float = Field(5, gt=0)
    """From one plate's first row to the next one's."""
    triggered: bool = False
    """Whether a plate comes at each trigger, instead of every `period_s`."""
    bad_share: float = Field(0.3, ge=0, le=1)
    max_defects: int = Field(8, ge=1, le=10_000)
    seed: int | None = Field(None, ge=0)
    """None gives other plates at every start."""
    columns: int = Field(FRAME_WH[0], gt=0, le=65_536)
    rows: int = Field(FRAME_WH[1], gt=0, le=1_000_000)
    plate: Roi = Roi(left=PLATE.left, top=PLATE.top, width=PLATE.width, height=PLATE.height)
    product: int | None = Field(None, ge=0)
    """Gives every plate the look of this number, as on a real line. None gives each its own."""
    defocus: Defocus = Defocus()

    @model_validator(mode="after")
    def _plate_in_frame(self) -> Self:
        if self.plate.box.right > self.columns or self.plate.box.bottom > self.rows:
            raise ValueError(f"the plate must lie inside the frame of {self.columns} x {self.rows}")
        return self

    @property
    def simulated(self) -> bool:
        return True

    @property
    def fault_codes(self) -> tuple[str, ...]:
        return ()

    def frame(self, seed: int, number: int) -> SimulatedFrame:
        """The frame of the part `SIM-<seed>-<number>`, with its true defects."""
        rng = np.random.default_rng((seed, number, 0))
        defects = int(rng.integers(self.max_defects)) + 1 if rng.random() < self.bad_share else 0
        look = None if self.product is None else product_look(np.random.default_rng(self.product))
        frame_wh = self.columns, self.rows
        return SimulatedFrame((seed, number, 1), defects, frame_wh, self.plate.box, look)

    def frame_of(self, seed: int, part_id: str) -> SimulatedFrame:
        """The frame of a triggered part. A rescan shows the same plate."""
        return self.frame(seed, zlib.crc32(part_id.encode()))

    def run(self, writer: PanelWriter) -> None:
        cv2.setNumThreads(1)
        seed = secrets.randbelow(1_000_000) if self.seed is None else self.seed
        writer.report(None)
        if self.triggered:
            self._follow_triggers(seed, writer)
        due_s = time.monotonic()
        for number in itertools.count(1):
            # Drawing waits for the end of the pause, when the last plate has its verdict.
            _pause(writer, due_s - 0.5)
            frame = self.frame(seed, number)
            _pause(writer, due_s)
            due_s = time.monotonic() + self.period_s
            writer.begin(self.rows, f"SIM-{seed}-{number}")
            self._scan(frame, number, writer)
            del frame  # Or it would be held while the next is drawn.

    def _follow_triggers(self, seed: int, writer: PanelWriter) -> None:
        parts: list[str] = []
        numbers = itertools.count(1)

        def start(part_id: str | None) -> str | None:
            if parts:
                return STILL_SCANNING
            parts.append(part_id or secrets.token_hex())
            writer.begin(self.rows, part_id)
            return None

        while True:
            writer.promise(_HANG_S)
            writer.answer_triggers(start, _BEAT_S)
            if parts:
                self._scan(self.frame_of(seed, parts[0]), next(numbers), writer)
                parts.clear()

    def _scan(self, frame: SimulatedFrame, number: int, writer: PanelWriter) -> None:
        render = partial(render_defocused, frame, self.defocus.sigma_px(number))
        started_s = time.monotonic()
        for top in range(0, self.rows, _BLOCK_ROWS):
            bottom = min(top + _BLOCK_ROWS, self.rows)
            _pause(writer, started_s + bottom / self.line_rate_hz)
            writer.write(bottom - top, lambda done, out, top=top: render(top + done, out))  # type: ignore[misc]
            if self.triggered and not writer.rows_left:
                return


def _pause(writer: PanelWriter, until_s: float) -> None:
    while True:
        writer.answer_triggers(lambda _: STILL_SCANNING, max(until_s - time.monotonic(), 0))
        if time.monotonic() >= until_s:
            return
