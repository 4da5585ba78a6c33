"""Why the station itself, and not the camera or the pipeline, gives a part no proven verdict."""

from inspection.results import FaultCode


class Code(FaultCode):
    NOT_READY = "not_ready"
    BAD_RECIPE = "bad_recipe"
    BAD_REQUEST = "bad_request"
    NO_PANEL = "no_panel"
    OUT_OF_STEP = "out_of_step"
    INTERRUPTED = "interrupted"
    STORE = "store"


FAULT_CODES = tuple(code.value for code in Code)
