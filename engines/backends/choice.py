"""From a back end's name to the back end."""

import logging

from engines.backends.cpu import CpuBackend
from engines.backends.protocol import Backend, BackendError
from engines.gpu.backend import GpuBackend
from engines.gpu.setups import GPU_NAMES, gpu_setup, why_no_gpu
from engines.model import Model
from engines.workers import Workers

_log = logging.getLogger(__name__)

NAMES = ("auto", CpuBackend.name, *GPU_NAMES)


def open_backend(name: str, model: Model, workers: Workers) -> Backend:
    """A named back end that cannot run is a BackendError. Only `auto` moves on to another."""
    if name not in NAMES:
        raise BackendError(f"there is no back end {name!r}; choose one of {', '.join(NAMES)}")
    if name == "auto":
        return _fastest(model, workers)
    if name == CpuBackend.name:
        return CpuBackend(model, workers)
    try:
        return GpuBackend(gpu_setup(name, model))
    except BackendError as error:
        raise BackendError(f"{name} cannot run: {error}") from error


def _fastest(model: Model, workers: Workers) -> Backend:
    if why := why_no_gpu():
        _log.info("the back end is %s, because %s", CpuBackend.name, why)
        return CpuBackend(model, workers)
    for name in GPU_NAMES:
        try:
            backend = open_backend(name, model, workers)
        except BackendError as error:
            _log.info("%s", error)
        else:
            _log.info("the back end is %s, the first on the GPU to give the known answer", name)
            return backend
    _log.warning("the back end is %s: there is a GPU, but nothing can use it", CpuBackend.name)
    return CpuBackend(model, workers)
