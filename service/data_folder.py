"""One station's hold on its data folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inspection.records import InputError
from service.config import UPLOAD_PREFIX


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself: it needs no free space, and ends with the process."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another station is using {folder}: stop it, or give this one its own data_dir"
            ) from None
        for orphan in folder.glob(f"{UPLOAD_PREFIX}*"):  # Left by a crash.
            orphan.unlink()
        yield
    finally:
        os.close(descriptor)
