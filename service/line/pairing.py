"""Whose plate it is, where the camera finds plates by itself and parts are only announced.

A plate carries no name, so order and time are the only proof. A panel is a part's own if it is the
only one that begins within `arrival_s` of the announcement, and the line has been in step until
then. Once it is not, only the line can say that it is again: to the camera, plates that each come
one part late look just like one missing plate.
"""

import math
from dataclasses import dataclass

from inspection.results import Fault
from service.line.faults import Code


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

    def __init__(self, arrival_s: float) -> None:
        self._arrival_s = arrival_s
        self.out_of_step: str | None = None
        """What first put parts and plates out of step. It stays until `clear`."""
        self._window = Window(-math.inf, -math.inf, filled=True)

    def objection(self, now_s: float, watching_since_s: float) -> str | None:
        """Why a part should not be announced now."""
        if self.out_of_step:
            return f"{self.out_of_step}, and the line has not said since that its path is clear"
        if now_s <= self._window.closes_s or not self._window.filled:
            return f"the last part's {self._arrival_s:g} s to bring its plate were not over"
        if now_s < watching_since_s + self._arrival_s:
            return "the camera has only just started, and may have missed this part's plate"
        return None

    def announce(self, now_s: float, watching_since_s: float) -> Window | Fault:
        if why := self.objection(now_s, watching_since_s):
            self.refuse()
            return Code.OUT_OF_STEP.fault(why)
        self._window = Window(now_s, now_s + self._arrival_s)
        return self._window

    def refuse(self) -> None:
        """A part was announced and gets no window. Its plate may be on its way all the same."""
        self.lose_step("a part was refused")
        if not self._window.filled:
            self._doubt("another part was announced before this one's plate came")

    def began(self, first_row_s: float, watching_since_s: float) -> bool:
        """Whether this panel is the announced part's. Its window may yet get a doubt."""
        window = self._window
        if first_row_s <= window.closes_s:
            if window.filled:
                self._doubt(f"two plates began within {self._arrival_s:g} s of the announcement")
            elif first_row_s < window.opens_s:
                self._doubt("a plate began just before the announcement")
            elif watching_since_s > window.opens_s:
                self._doubt("the camera was started again after the announcement")
            elif not window.doubt:
                window.filled = True
                return True
        self.lose_step("a plate came that was no announced part's")
        return False

    def expire(self, window: Window) -> Fault:
        """Give up on a window that no plate has filled."""
        window.filled, window.closes_s = True, -math.inf
        self.lose_step("a part's plate did not come in time")
        message = f"no plate began within {self._arrival_s:g} s of the announcement"
        return window.doubt or Code.NO_PANEL.fault(message)

    def lose_step(self, why: str) -> None:
        self.out_of_step = self.out_of_step or why

    def clear(self) -> None:
        """The line says that the next plate to reach the camera is the next part's."""
        self.out_of_step = None

    def _doubt(self, message: str) -> None:
        self._window.doubt = self._window.doubt or Code.OUT_OF_STEP.fault(message)
