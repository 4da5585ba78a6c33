"""The station's API token."""

import os
import secrets
import tempfile
from pathlib import Path

from inspection.records import InputError
from service.config import UPLOAD_PREFIX


def load_token(data_dir: Path) -> str:
    """The token in the data folder. The first call writes one that only its owner can read."""
    path = data_dir / "token"
    if not path.exists():
        # A start that is cut short leaves no empty token, only a file that the next one removes.
        with tempfile.NamedTemporaryFile(prefix=UPLOAD_PREFIX, dir=data_dir, delete=False) as file:
            file.write(secrets.token_urlsafe(32).encode())
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(path)
    token = path.read_text("utf-8-sig").strip()
    if not token:
        raise InputError(f"{path} is empty; delete it to get a new token")
    return token
