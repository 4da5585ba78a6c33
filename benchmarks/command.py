"""Runs `aoi` as a user does, and reports targets."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.processes import peak_mb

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
    started_s = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        assert process.stdout
        with ThreadPoolExecutor(1) as pool:
            peak = pool.submit(_peak_mb, process.pid)
            lines = [(line, time.perf_counter()) for line in process.stdout]
            seconds = time.perf_counter() - started_s
        _, status, usage = os.wait4(process.pid, 0)
    objects = [json.loads(line) for line, _ in lines if line.startswith(b"{")]
    if not lines or (status and not objects):
        raise SystemExit(f"{command[0]} failed with status {os.waitstatus_to_exitcode(status)}")
    printing_s, processor_s = lines[-1][1] - lines[0][1], usage.ru_utime + usage.ru_stime
    return Run(objects, seconds, printing_s, processor_s, peak.result())


def _peak_mb(pid: int) -> float:
    """Watched until it ends: the peak that Linux reports afterwards starts at its parent's."""
    seen = 0.0
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        with suppress(KeyError, OSError):  # It, or a child, has just ended.
            seen = max(seen, peak_mb(pid))
        time.sleep(0.05)
    return seen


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
