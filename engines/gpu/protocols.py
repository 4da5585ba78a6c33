"""What the GPU pipeline asks of a device, and of what runs the detector on it.

Pointers, streams and events are plain integers, so no GPU object can reach another thread.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

MAX_BATCH = 32
USUAL_BATCH = 22
"""The tiles across a 17-inch plate. Runners are tuned for it."""
FIELDS = 6
"""Of one prediction: xyxy, score and class index."""


class Device(Protocol):
    """One thread opens, uses and closes it. A call that takes a stream only queues its work."""

    @property
    def description(self) -> str:
        """The GPU's name, its compute capability and the driver's major CUDA version."""

    def allocate(self, size: int) -> int: ...

    def page_locked(self, size: int) -> NDArray[np.uint8]: ...

    def stream(self) -> int: ...

    def event(self) -> int: ...

    def upload(self, pointer: int, source: NDArray[np.uint8], stream: int) -> None:
        """`source` is page-locked, and must stay as it is until the stream has passed the copy."""

    def zero(self, pointer: int, size: int, stream: int) -> None: ...

    def launch(
        self, kernel: str, threads: int, arguments: Sequence[np.generic], stream: int
    ) -> None:
        """Run a kernel of kernels.cu on at least `threads` threads."""

    def record(self, event: int, stream: int) -> None: ...

    def hold(self, stream: int, event: int) -> None:
        """Make the stream's later work wait for the event."""

    def passed(self, event: int) -> bool: ...

    def elapsed_ms(self, start: int, end: int) -> float:
        """Between two events that have passed."""

    def download(self, pointer: int, size: int) -> NDArray[np.uint8]:
        """Copies at once, and waits for no stream."""

    def free_bytes(self) -> int: ...

    def drain(self) -> None:
        """Wait until no stream is at work. Like `close`, it does not raise on a broken device."""

    def close(self) -> None:
        """Free all that the device gave out."""


class Runner(Protocol):
    """The detector's graph. It lives on its device's thread."""

    @property
    def predictions(self) -> int:
        """For one tile."""

    def run(self, tiles: int, output: int, count: int, stream: int) -> None:
        """Queue uint8 (count, size, size, channels) to float32 (count, predictions, 6)."""

    def close(self) -> None: ...
