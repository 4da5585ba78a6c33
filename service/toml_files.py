"""Reads the user's TOML files into records."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from inspection.records import InputError, Record, explain

Loaded = TypeVar("Loaded", bound=Record)

MAX_BYTES = 1 << 20


def load_toml(path: Path, record: type[Loaded], **defaults: Any) -> Loaded:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if not text.strip():
            raise InputError(f"{path} is empty")
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES} bytes")
        return record.model_validate(
            defaults | tomllib.loads(text), context={"folder": path.parent}
        )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply") from error
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error
