"""Reads the user's TOML files into records."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from camera.files.text import read_text
from inspection.parsing import MAX_NESTING, TOO_DEEP, TOO_MANY_DIGITS, Parsed, check_shape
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
        raise InputError(f"it is not valid TOML: {error}{_lookalike(text, str(error))}") from error
    except RecursionError as error:
        raise InputError(TOO_DEEP) from error
    except ValueError as error:
        raise InputError(TOO_MANY_DIGITS) from error


def _lookalike(text: str, error: str) -> str:
    """Names a no-break space or a full-width comma, which an editor shows as the plain one."""
    if not (place := re.search(r"line (\d+), column (\d+)\)$", error)):
        return ""
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    return "" if found.isascii() else f": it has a {unicodedata.name(found, 'strange character')}"
