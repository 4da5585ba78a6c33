"""Keeps on a disk what would take too much memory."""

import os
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray


def spill_folder() -> str:
    """/tmp comes last, as it is often memory itself."""
    on_disk = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None
    return os.environ.get("TMPDIR") or on_disk or tempfile.gettempdir()


def spilled(array: NDArray[Any]) -> NDArray[Any]:
    """In a file with no name, which goes when the array does."""
    with tempfile.TemporaryFile(dir=spill_folder()) as file:
        array.tofile(file)
        return np.asarray(np.memmap(file, array.dtype, "r", shape=array.shape))
