"""The one reader of the text files that users write: recipes, configuration and labels."""

import json
from pathlib import Path

from inspection.records import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """UTF-8 or UTF-16, with or without a BOM. Every line ends in a line feed."""
    try:
        with path.open("rb") as file:  # A pipe states no size.
            size = path.stat().st_size
            data = file.read((size or max_bytes) + 1) if size <= max_bytes else b""
        if max(size, len(data)) > max_bytes:
            raise InputError(f"it is larger than the limit of {max_bytes} bytes")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(str(error.strerror)) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")
