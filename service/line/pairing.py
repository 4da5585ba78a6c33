"""Whose plate it is, where the camera finds plates by itself and parts are only announced.

A plate carries no name, so order and time are the only proof. A panel is a part's own if it is the
only one that begins within `arrival_s` of the announcement, and nothing before it is unexplained.
"""

import math
from dataclasses import dataclass
from typing import Protocol

from inspection.results import Fault
from service.line.faults import Code


class Frame(Protocol):
    first_row_s: float
    last_row_s: float

    @property
    def ended(self) -> bool: ...


@dataclass
class Window:
    """The time in which one announced part's plate must begin."""

    opens_s: float
    closes_s: float
    filled: bool = False
    doubt: Fault | None = None
    """Why no plate can be proven to be this part's."""


class Pairing:
    """It has no clock, thread or lock of its own."""

    def __init__(self, arrival_s: float, plate_owed: bool = False) -> None:
        self._arrival_s = arrival_s
        self.plate_owed = plate_owed
        """A part has had its ERROR, but its plate may yet come, as after a conveyor's stop."""
        self._window = Window(-math.inf, -math.inf, filled=True)
        self._stray: Frame | None = None

    def unsettled(self, now_s: float, watching_since_s: float) -> str | None:
        """Why a part should not be announced yet. Waiting ends each of these."""
        if now_s <= self._window.closes_s:
            return f"the last part was announced less than {self._arrival_s:g} s ago"
        if self._stray and (
            not self._stray.ended or now_s < self._stray.last_row_s + self._arrival_s
        ):
            return "an unannounced plate has just passed, which may have been this part's"
        if now_s < watching_since_s + self._arrival_s:
            return "the camera has only just started, and may have missed this part's plate"
        return None

    def announce(self, now_s: float, watching_since_s: float) -> Window | Fault:
        """A refused part's plate is owed: tell `plate_owed` once it has its verdict."""
        why = self.unsettled(now_s, watching_since_s)
        if self.plate_owed or not self._window.filled:
            why = why or "an earlier part's plate never came, so the next one may be either's"
        if why:
            self.refuse()
            return Code.OUT_OF_STEP.fault(why)
        self._window = Window(now_s, now_s + self._arrival_s)
        return self._window

    def refuse(self) -> None:
        """A part was announced and gets no window. Its plate is on its way all the same."""
        self.plate_owed = True
        if not self._window.filled:
            self._doubt("another part was announced before this one's plate came")

    def began(self, frame: Frame, watching_since_s: float) -> bool:
        """Whether this panel is the announced part's. Its window may yet get a doubt."""
        window = self._window
        if frame.first_row_s <= window.closes_s:
            if window.filled:
                self._doubt(f"two plates began within {self._arrival_s:g} s of the announcement")
            elif frame.first_row_s < window.opens_s:
                self._doubt("a plate began just before the announcement")
            elif watching_since_s > window.opens_s:
                self._doubt("the camera was started again after the announcement")
            elif not window.doubt:
                window.filled = True
                return True
        self._stray, self.plate_owed = frame, False
        return False

    def expire(self, window: Window) -> Fault:
        """Give up on a window that no plate has filled."""
        window.filled, window.closes_s, self.plate_owed = True, -math.inf, True
        message = f"no plate began within {self._arrival_s:g} s of the announcement"
        return window.doubt or Code.NO_PANEL.fault(message)

    def _doubt(self, message: str) -> None:
        self._window.doubt = self._window.doubt or Code.OUT_OF_STEP.fault(message)
