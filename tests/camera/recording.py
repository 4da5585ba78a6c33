"""A writer whose panels can be looked at without a second process."""

from dataclasses import dataclass

import numpy as np

from camera.framing.protocol import Block
from camera.ring import Ring
from camera.writer import Began, Health, PanelWriter, Wrote
from inspection.results import Fault


def numbered(top, bottom, columns=4):
    """Rows that spell their own number in their first two bytes."""
    rows = np.zeros((bottom - top, columns), np.uint8)
    rows[:, 0], rows[:, 1] = divmod(np.arange(top, bottom), 256)
    return rows


def block(rows):
    return Block(len(rows), lambda done, out: np.copyto(out, rows[done : done + len(out)]))


@dataclass
class Recorded:
    height: int
    part_id: str | None
    start: int
    arrived: int = 0
    fault: str | None = None


class Recording:
    def __init__(self, ring_rows=20_000, columns=4):
        self.ring, self.written = Ring(ring_rows, columns), 0
        self.panels, self.faults, self.problem = [], [], None
        self.writer = PanelWriter(self.ring, 0, self)

    def send(self, message):
        last = self.panels[-1] if self.panels else None
        match message:
            case Began():
                self.panels.append(Recorded(message.height, message.part_id, self.written))
            case Wrote():
                self.written += message.rows
                last.arrived += message.rows
            case Fault():
                self.faults.append(message.code)
                if last and last.arrived < last.height:
                    last.fault = last.fault or message.code
            case Health():
                self.problem = message.problem

    def pixels(self, panel):
        return self.ring.read(panel.start, panel.start + panel.arrived)

    def outcomes(self):
        """For each panel, its fault, or else "open", or else the number of its first row."""
        return [panel.fault or self._first_row(panel) for panel in self.panels]

    def _first_row(self, panel):
        if panel.arrived < panel.height:
            return "open"
        numbers = self.pixels(panel)[:, :2] @ np.array([256, 1])
        assert (np.diff(numbers) == 1).all()
        return int(numbers[0])
