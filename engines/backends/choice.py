"""From a back end's name to the back end."""

from engines.backends.cpu import CpuBackend
from engines.backends.protocol import Backend, BackendError
from engines.model import Model
from engines.workers import Workers

NAMES = ("auto", "openvino")


def open_backend(name: str, model: Model, workers: Workers) -> Backend:
    if name not in NAMES:
        raise BackendError(f"there is no back end {name!r}; choose one of {', '.join(NAMES)}")
    return CpuBackend(model, workers)
