"""Reads the user's TOML files into records."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from camera.files.text import read_text
from inspection.parsing import MAX_NESTING, TOO_DEEP, Parsed, check_shape
from inspection.records import InputError, explain

MAX_BYTES = 1 << 20

_STRING_OR_COMMENT = re.compile(
    r'"""(?:\\.?|[^\\"]|"(?!""))*+"{0,5}|"(?:\\.|[^\\"\n])*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*",
    re.DOTALL,
)
_DEEP_KEY = re.compile(rf"(?:\.[^.,=\n]*+){{{MAX_NESTING}}}")


def load_toml(path: Path, record: type[Parsed], **defaults: Any) -> Parsed:
    try:
        check_shape(values := _parsed(read_text(path, MAX_BYTES)))
        return record.model_validate(defaults | values, context={"folder": path.parent})
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error


def _parsed(text: str) -> dict[str, Any]:
    if not text.strip():
        raise InputError("it is empty")
    # tomllib's time and memory grow with the square of the dots in a key.
    if _DEEP_KEY.search(_STRING_OR_COMMENT.sub("", text)):
        raise InputError(TOO_DEEP)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"it is not valid TOML: {error}") from error
    except RecursionError as error:
        raise InputError(TOO_DEEP) from error
    except ValueError as error:
        raise InputError("it holds a number of thousands of digits") from error
