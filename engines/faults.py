"""Whatever goes wrong with a panel becomes a fault, so that it still gets its verdict."""

import logging

from engines.backends.protocol import BackendError
from engines.deadline import GaveWayError
from inspection.appearance import FAULT_CODES as APPEARANCE_FAULTS
from inspection.records import InputError
from inspection.results import Fault
from inspection.rows import RowsMissingError

_log = logging.getLogger(__name__)

FAULT_CODES = (
    *("backend", "bad_input", "deadline", "gave_way", "internal", "overflow"),
    *APPEARANCE_FAULTS,
)


def fault_of(error: Exception) -> Fault:
    match error:
        case RowsMissingError():
            return error.fault
        case GaveWayError():
            message = "the plate has too many defects to list before the next one"
            return Fault(code="gave_way", message=message)
        case TimeoutError():
            return Fault(code="deadline", message="the deadline passed before the panel was judged")
        case InputError():
            return Fault(code="bad_input", message=str(error))
        case BackendError():
            return Fault(code="backend", message=str(error))
        case OverflowError():
            return Fault(code="overflow", message=str(error))
    _log.error("the inspection failed", exc_info=error)
    return Fault(code="internal", message=f"the inspection failed: {error!r}")
