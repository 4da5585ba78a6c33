"""The names under which the appearance stage's faults are counted."""

from inspection.results import FaultCode


class Code(FaultCode):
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


FAULT_CODES = tuple(code.value for code in Code)
