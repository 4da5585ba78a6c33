"""What Linux says about a running process."""

from contextlib import suppress
from pathlib import Path


def children(pid: int) -> list[int]:
    """The IDs of its own children. A process or a thread that has just ended has none."""
    found: list[int] = []
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                found += map(int, (task / "children").read_text().split())
    return found
