"""The soak's measure of growth, on a process that really leaks."""

import subprocess
import sys

import pytest

from benchmarks.processes import usage
from benchmarks.soak import is_flat

LEAKS = {
    "nothing": "None",
    "memory": "b'x' * (3 << 20)",
    "threads": "threading.Thread(target=time.sleep, args=[600], daemon=True).start()",
    "descriptors": "open(os.devnull)",
    "segments": "mmap.mmap(-1, 4096)",
}


@pytest.mark.parametrize("leak", LEAKS)
def test_only_a_process_that_leaks_nothing_is_flat(leak):
    code = f"import mmap, os, sys, threading, time\n[({LEAKS[leak]}, print()) for _ in sys.stdin]"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-uc", code], **pipes) as process:
        samples = []
        for _ in range(12):
            process.stdin.write(b"\n")
            process.stdout.readline()
            samples.append(usage(process.pid))
    assert is_flat(leak, samples) == (leak == "nothing")
