"""Keeps what took long to build, each thing under a key that says all that it depends on."""

import hashlib
import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_log = logging.getLogger(__name__)
_DIGEST_BYTES = 32
_MOST_KEPT = 64


def cache_folder() -> Path:
    """systemd's CacheDirectory= if there is one, else the user's cache."""
    if folder := os.environ.get("CACHE_DIRECTORY"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "linescan-aoi")


def recall(key: str) -> bytes | None:
    """None if it is absent, damaged, or was stored under another key."""
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(_path(key))
    content = stored[_DIGEST_BYTES:]
    return content if stored[:_DIGEST_BYTES] == _digest(key, content) else None


def remember(key: str, content: bytes) -> None:
    """A cache that cannot be written costs time at the next start, and nothing else."""
    try:
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(_path(key), _digest(key, content) + content)
        _forget_unused()
    except OSError as error:
        _log.warning("the engine cache in %s cannot be written: %s", cache_folder(), error.strerror)


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, never a part."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(content)
        draft.replace(path)


def _forget_unused() -> None:
    with suppress(FileNotFoundError):  # Another process is at it.
        kept = sorted(cache_folder().glob("[0-9a-f]" * 2 * _DIGEST_BYTES), key=os.path.getmtime)
        for path in kept[:-_MOST_KEPT]:
            path.unlink()


def _path(key: str) -> Path:
    return cache_folder() / _digest(key, b"").hex()


def _digest(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
