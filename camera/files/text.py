"""The one reader of the text files that users write: recipes, configuration and labels."""

import json
import os
from pathlib import Path

from inspection.records import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """UTF-8 or UTF-16, with or without a BOM. Every line ends in a line feed."""
    try:
        # A pipe states no size, and one that nobody writes to would never open.
        with open(path, "rb", opener=lambda p, flags: os.open(p, flags | os.O_NONBLOCK)) as file:
            os.set_blocking(file.fileno(), True)
            size = path.stat().st_size if path.is_file() else None
            too_large = (size or 0) > max_bytes
            data = b"" if too_large else file.read(max_bytes + 1 if size is None else -1)
        if too_large or len(data) > max_bytes:
            raise InputError(f"it is larger than the limit of {max_bytes} bytes")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(str(error.strerror)) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")
