"""The names under which the appearance stage's faults are counted."""

from enum import StrEnum

from inspection.results import Fault


class Code(StrEnum):
    NO_PLATE = "no_plate"
    PLATE_SIZE = "plate_size"
    PLATE_OUTSIDE = "plate_outside"
    TOO_DARK = "too_dark"
    SATURATED = "saturated"
    NO_TEXTURE = "no_texture"
    BLURRED = "blurred"
    NOISY = "noisy"
    BLANK_ROWS = "blank_rows"
    NOT_SURVEYED = "not_surveyed"

    def fault(self, message: str) -> Fault:
        return Fault(code=self.value, message=message)


FAULT_CODES = tuple(code.value for code in Code)
