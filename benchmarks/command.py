"""Runs `aoi` as a user does, and reports targets."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

AOI = Path(sys.executable).with_name("aoi")


@dataclass(frozen=True)
class Run:
    objects: list[dict[str, Any]]
    """The lines of standard output that are JSON."""
    seconds: float
    printing_s: float
    """From the first line to the last."""
    processor_s: float
    peak_mb: float


def run(*command: object) -> Run:
    # Linux starts a child's peak memory at its parent's. This lowers ours to what we now hold.
    Path("/proc/self/clear_refs").write_text("5")
    started_s = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        assert process.stdout
        lines = [(line, time.perf_counter()) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started_s
    objects = [json.loads(line) for line, _ in lines if line.startswith(b"{")]
    if not lines or (status and not objects):
        raise SystemExit(f"{command[0]} failed with status {os.waitstatus_to_exitcode(status)}")
    printing_s, processor_s = lines[-1][1] - lines[0][1], usage.ru_utime + usage.ru_stime
    return Run(objects, seconds, printing_s, processor_s, usage.ru_maxrss * 1024 / 1e6)


def inspect(*arguments: object) -> Run:
    return run(AOI, "inspect", "--json", *arguments)


def cached(path: Path) -> Path:
    """Reads it, so that the disk is not timed. A machine may drop a file that lies unused."""
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass
    return path


def target(name: str, measured: str, wanted: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'}  {name}: {measured} (target: {wanted})", flush=True)
    return met
