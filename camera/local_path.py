"""A path in a configuration file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a zero byte")
    try:
        return Path((info.context or {}).get("folder", "")) / path.expanduser()
    except RuntimeError as error:
        raise ValueError(f"{path.parts[0]} is no user's home folder") from error


LocalPath = Annotated[Path, AfterValidator(beside_the_file)]
"""A relative path starts from the configuration file's folder."""
