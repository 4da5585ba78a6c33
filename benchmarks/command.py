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
    """The lines of standard output, as JSON."""
    seconds: float
    peak_mb: float


def run(*command: object) -> Run:
    started_s = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        assert process.stdout
        lines = process.stdout.readlines()
        _, status, usage = os.wait4(process.pid, 0)
    objects = [json.loads(line) for line in lines if line.startswith(b"{")]
    if not objects:
        raise SystemExit(f"{command[0]} failed with status {os.waitstatus_to_exitcode(status)}")
    return Run(objects, time.perf_counter() - started_s, usage.ru_maxrss * 1024 / 1e6)


def inspect(*arguments: object) -> Run:
    return run(AOI, "inspect", "--json", *arguments)


def target(name: str, measured: str, wanted: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'}  {name}: {measured} (target: {wanted})", flush=True)
    return met
