"""The station's API token."""

import os
import secrets
from pathlib import Path

from inspection.records import InputError


def load_token(data_dir: Path) -> str:
    """The token in the data folder. The first call writes one that only its owner can read."""
    path = data_dir / "token"
    if not path.exists():
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secrets.token_urlsafe(32))
    token = path.read_text("utf-8-sig").strip()
    if not token:
        raise InputError(f"{path} is empty; delete it to get a new token")
    return token
