"""A path in a configuration file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "")) / path.expanduser()


LocalPath = Annotated[Path, AfterValidator(beside_the_file)]
"""A relative path starts from the configuration file's folder."""
