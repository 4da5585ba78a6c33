"""From a GPU back end's name to its parts. Importing this loads no GPU package."""

import ctypes
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from engines.backends.protocol import BackendError
from engines.gpu.lanes import Setup
from engines.gpu.tensorrt_adapter import TensorRtRunner, load_product
from engines.model import Model

TENSORRT_NAMES = ("tensorrt", "tensorrt-rtx")
GPU_NAMES = (*TENSORRT_NAMES, "torch")
"""In the order of the speed that is expected of them."""
_EXTRAS = {"tensorrt_rtx": "tensorrt-rtx", "torch": "'.[train]'"}


def why_no_gpu() -> str | None:
    """Asks the driver itself, because TensorRT can crash the process where there is none."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver"
    status = driver.cuInit(0)
    return f"the NVIDIA driver offers no GPU (CUDA error {status})" if status else None


def gpu_setup(name: str, model: Model) -> Setup:
    """Raises BackendError if the GPU or a package is missing."""
    if why := why_no_gpu():
        raise BackendError(why)
    with _packages():
        from engines.gpu.pycuda_device import PycudaDevice

        if name in TENSORRT_NAMES:
            return Setup(name, model, PycudaDevice, partial(TensorRtRunner, load_product(name)))
        from engines.gpu.torch_runner import TorchRunner

        return Setup(name, model, PycudaDevice, TorchRunner)


def build_engine(name: str, model: Model) -> bytes:
    """With a GPU at hand, the engine is for that GPU, and the cache gets it too."""
    if name not in TENSORRT_NAMES:
        raise BackendError(f"only {' and '.join(TENSORRT_NAMES)} have engines, not {name!r}")
    with _packages():
        if not (why := why_no_gpu()):
            with closing(gpu_setup(name, model).open_device()) as device:
                return load_product(name).plan(model, device.description)
        if name == "tensorrt":
            raise BackendError(f"tensorrt builds only on the GPU that will run it, and {why}")
        return load_product(name).build(model, None)


@contextmanager
def _packages() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        wanted = _EXTRAS.get(error.name or "", "'.[gpu]'")
        raise BackendError(
            f"{error.name} is missing: in the project's folder, run pip install {wanted}"
        ) from error
    except (ImportError, OSError) as error:
        raise BackendError(f"a GPU package does not load: {error}") from error
