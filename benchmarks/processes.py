"""What Linux says about a running process."""

import re
import statistics
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    memory_mb: float = 0
    """Resident and private. Libraries' pages are left out: the system takes them back at will."""
    threads: float = 0
    descriptors: float = 0
    segments: float = 0
    """Of shared memory, mapped or only held open."""
    processes: float = 0


def children(pid: int) -> list[int]:
    """The IDs of its own children. A process or a thread that has just ended has none."""
    found: list[int] = []
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                found += map(int, (task / "children").read_text().split())
    return found


def usage(pid: int) -> Usage:
    """Of a process and all below it. One that ends meanwhile counts as nothing."""
    folder, own = Path(f"/proc/{pid}"), Usage()
    with suppress(OSError):
        status = _status(pid)
        shared = re.findall(r"^\S+ ...s \S+ \S+ (\d+)", (folder / "maps").read_text(), re.M)
        descriptors = list((folder / "fd").iterdir())
        for descriptor in descriptors:
            with suppress(OSError):
                if str(descriptor.readlink()).startswith(("/memfd:", "/dev/shm/")):
                    shared.append(str(descriptor.stat().st_ino))
        memory_mb = _mb(status.get("RssAnon", 0))
        own = Usage(memory_mb, status["Threads"], len(descriptors), len(set(shared)), 1)
    return Usage(*map(sum, zip(own, *map(usage, children(pid)), strict=True)))


def growth(samples: Sequence[Usage]) -> Usage:
    """The median of the last quarter less that of the second. In the first, caches still fill."""
    quarter = max(len(samples) // 4, 1)
    early, late = (
        map(statistics.median, zip(*part, strict=True))
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    return Usage(*(after - before for before, after in zip(early, late, strict=True)))


def peak_mb(pid: int) -> float:
    """The sum of its own peak and its children's, with the memory that they share counted once."""
    below = sum(status["VmHWM"] - status["RssShmem"] for status in map(_status, children(pid)))
    return _mb(_status(pid)["VmHWM"] + below)


def _status(pid: int) -> dict[str, int]:
    text = Path(f"/proc/{pid}/status").read_text()
    return {name: int(number) for name, number in re.findall(r"^(\w+):\s+(\d+)", text, re.M)}


def _mb(kibibytes: int) -> float:
    return kibibytes * 1024 / 1e6
