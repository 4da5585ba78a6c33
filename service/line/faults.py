"""Why the station itself, and not the camera or the pipeline, gives a part no proven verdict."""

from enum import StrEnum

from inspection.results import Fault


class Code(StrEnum):
    NOT_READY = "not_ready"
    BAD_RECIPE = "bad_recipe"
    BAD_REQUEST = "bad_request"
    NO_PANEL = "no_panel"
    OUT_OF_STEP = "out_of_step"
    INTERRUPTED = "interrupted"
    STORE = "store"

    def fault(self, message: str) -> Fault:
        return Fault(code=self.value, message=message)


FAULT_CODES = tuple(code.value for code in Code)
