"""The names under which a camera's faults are counted."""

from collections.abc import Iterator
from contextlib import contextmanager

from inspection.records import InputError
from inspection.results import FaultCode


class Code(FaultCode):
    SETUP = "camera_setup"
    LOST = "camera_lost"
    FRAME_GAP = "frame_gap"
    INCOMPLETE = "incomplete_buffer"
    UNDERRUN = "underrun"
    FORMAT_CHANGED = "format_changed"
    STALLED = "stalled"
    UNTRIGGERED = "untriggered_rows"


class CameraError(InputError):
    """The camera must be opened afresh before any more of its rows can be trusted."""

    def __init__(self, message: str, code: Code = Code.SETUP, rows_lost: bool = False) -> None:
        super().__init__(message)
        self.fault, self.rows_lost = code.fault(message), rows_lost


@contextmanager
def failing_as(what: str, code: Code = Code.SETUP) -> Iterator[None]:
    """Around calls into a producer, whose errors reach Python as many unrelated classes."""
    try:
        yield
    except CameraError:
        raise
    except Exception as error:
        # GenApi appends the place in its own source code.
        cause = str(error).split(" : ")[0].strip() or type(error).__name__
        raise CameraError(f"{what}: {cause}", code) from error
