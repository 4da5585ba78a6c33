"""The first visible GPU, through pycuda."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycuda import driver

from engines.gpu.kernels import compile_kernels

_BLOCK = 256
_NON_BLOCKING = 1
"""CU_STREAM_NON_BLOCKING: `download`, on the default stream, does not wait for such a stream."""


@cache
def _primary_context() -> Any:
    """Kept for good: when pycuda drops one, it detaches it, though others may still be using it."""
    return driver.Device(0).retain_primary_context()


class PycudaDevice:
    """It works in the primary context, which TensorRT and PyTorch use too."""

    def __init__(self) -> None:
        driver.init()
        gpu = driver.Device(0)
        major, minor = gpu.compute_capability()
        cuda = driver.get_driver_version() // 1000
        self.description = f"{gpu.name()}, compute capability {major}.{minor}, CUDA {cuda}"
        code = compile_kernels(major, minor)
        self._memory: list[Any] = []
        self._streams: dict[int, Any] = {}
        self._events: list[Any] = []
        self._context = _primary_context()
        self._context.push()
        try:
            self._kernel = cache(driver.module_from_buffer(code).get_function)
        except BaseException:
            self._context.pop()
            raise

    def allocate(self, size: int) -> int:
        self._memory.append(driver.mem_alloc(size))
        return int(self._memory[-1])

    def page_locked(self, size: int) -> NDArray[np.uint8]:
        array: NDArray[np.uint8] = driver.pagelocked_empty(size, np.uint8)
        self._memory.append(array.base)
        return array

    def stream(self) -> int:
        stream = driver.Stream(_NON_BLOCKING)
        self._streams[stream.handle] = stream
        return int(stream.handle)

    def event(self) -> int:
        self._events.append(driver.Event())
        return len(self._events) - 1

    def upload(self, pointer: int, source: NDArray[np.uint8], stream: int) -> None:
        driver.memcpy_htod_async(pointer, source, self._streams[stream])

    def zero(self, pointer: int, size: int, stream: int) -> None:
        driver.memset_d8_async(pointer, 0, size, self._streams[stream])

    def launch(
        self, kernel: str, threads: int, arguments: Sequence[np.generic], stream: int
    ) -> None:
        grid, block = (-(-threads // _BLOCK), 1), (_BLOCK, 1, 1)
        self._kernel(kernel)(*arguments, grid=grid, block=block, stream=self._streams[stream])

    def record(self, event: int, stream: int) -> None:
        self._events[event].record(self._streams[stream])

    def hold(self, stream: int, event: int) -> None:
        self._streams[stream].wait_for_event(self._events[event])

    def passed(self, event: int) -> bool:
        return bool(self._events[event].query())

    def elapsed_ms(self, start: int, end: int) -> float:
        return float(self._events[end].time_since(self._events[start]))

    def download(self, pointer: int, size: int) -> NDArray[np.uint8]:
        array = np.empty(size, np.uint8)
        driver.memcpy_dtoh(array, pointer)
        return array

    def free_bytes(self) -> int:
        return int(driver.mem_get_info()[0])

    def drain(self) -> None:
        with suppress(driver.Error):
            self._context.synchronize()

    def close(self) -> None:
        for memory in self._memory:
            with suppress(driver.Error):
                memory.free()
        del self._memory, self._streams, self._events, self._kernel
        # pycuda aborts the process if a thread ends with a context still pushed.
        with suppress(driver.Error):
            self._context.pop()
