"""The scans that the commissioning commands read."""

from pathlib import Path
from typing import TYPE_CHECKING

from inspection.records import InputError

if TYPE_CHECKING:
    from camera.files.reader import FileRows


def open_scan(path: Path, bit_depth: int | None) -> "FileRows":
    """A grey scan. These commands take several files, so an error names its own."""
    from camera.files.reader import FileRows

    try:
        return FileRows(path, 1, bit_depth)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
