"""Decoded images: in memory up to a budget, and beyond it in a file that has no name.

The system removes that file when the last process that uses it ends, however it ends.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engines.spilling import spill_folder
from inspection.rows import Pixels

MEMORY_BYTES = 1 << 30
LARGEST_HELD_BYTES = 64 << 20

_LEAST_MAPPED_BYTES = 4 << 20


class _Spool:
    def __init__(self) -> None:
        self.folder = spill_folder()
        self.file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
        self.size, self.owner = 0, os.getpid()
        weakref.finalize(self, self.file.close)


@dataclass(frozen=True)
class Spooled:
    spool: _Spool
    offset: int
    shape: tuple[int, int, int]

    def pixels(self) -> Pixels:
        """Mapped anew each time, so that the pages that were touched leave with the array."""
        file, size = self.spool.file, int(np.prod(self.shape))
        if size >= _LEAST_MAPPED_BYTES:
            return np.asarray(np.memmap(file, np.uint8, "r", self.offset, self.shape))
        data = os.pread(file.fileno(), size, self.offset)
        return np.frombuffer(data, np.uint8).reshape(self.shape)


class PixelStore:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held_bytes = 0
        self._spool: _Spool | None = None

    def keep(self, bands: Iterable[Pixels], shape: tuple[int, int, int]) -> Pixels | Spooled:
        """Read-only. From any thread or forked process."""
        size = int(np.prod(shape))
        with self._lock:
            if size <= LARGEST_HELD_BYTES and self._held_bytes + size <= MEMORY_BYTES:
                self._held_bytes += size
                spooled = None
            else:
                if not self._spool or self._spool.owner != os.getpid():
                    self._spool = _Spool()
                spooled = Spooled(self._spool, self._spool.size, shape)
                self._spool.size += size
        if spooled:
            _write(spooled, bands)
            return spooled
        pixels, top = np.empty(shape, np.uint8), 0
        for band in bands:
            pixels[top : top + len(band)] = band
            top += len(band)
        pixels.flags.writeable = False
        return pixels


def _write(spooled: Spooled, bands: Iterable[Pixels]) -> None:
    offset = spooled.offset
    for band in bands:
        data = np.ascontiguousarray(band).reshape(-1).data
        while data:
            try:
                written = os.pwrite(spooled.spool.file.fileno(), data, offset)
            except OSError as error:
                raise OSError(
                    f"the decoded images cannot be kept in {spooled.spool.folder}: "
                    f"{error.strerror}; set TMPDIR to a folder with more room"
                ) from error
            data, offset = data[written:], offset + written
