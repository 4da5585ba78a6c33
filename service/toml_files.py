"""Reads the user's TOML files into records."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from camera.files.text import read_text
from inspection.records import InputError, Record, explain

Loaded = TypeVar("Loaded", bound=Record)

MAX_BYTES = 1 << 20


def load_toml(path: Path, record: type[Loaded], **defaults: Any) -> Loaded:
    try:
        if not (text := read_text(path, MAX_BYTES)).strip():
            raise InputError("it is empty")
        return record.model_validate(
            defaults | tomllib.loads(text), context={"folder": path.parent}
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply") from error
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error
