"""A real `aoi serve`, in a process of its own, on the stand-in."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.service.test_serve import LINE, PLATE

STATION = """
import ctypes, sys
from functools import partial
import numpy as np
from engines.backends import choice
from engines.gpu.lanes import Setup
from service.cli import main
from tests.engines.gpu.stand_in import Machine, Runner

machine, breaks = Machine(ctypes.PyDLL(sys.argv.pop())), sys.argv.pop() == "breaks"

def network(model, tiles):
    known = model.card.known_answer
    if np.array_equal(tiles[0], model.known_tile()):
        return [[*known.box_xyxy, known.score, 0]]
    machine.failing |= {"download": breaks, "open": breaks}
    return [[0, 0, 9, 9, 1e-6, 0]]

choice.why_no_gpu = lambda: None
choice.gpu_setup = lambda name, model: Setup(
    "stand-in", model, machine.open, partial(Runner, partial(network, model), 1), batch=1
)
try:
    main()
finally:
    print("closed:", [device.closed for device in machine.devices], machine.misuses)
"""


@contextmanager
def serving(folder, kernels, fate):
    (folder / "small.toml").write_text(f"roi = {PLATE}")
    (folder / "station.toml").write_text(
        f'recipe = "small.toml"\n{LINE}period_s = 2\nbad_share = 0'
    )
    arguments = "serve", "--port", "0", "--config", folder / "station.toml", fate, kernels._name
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command, root = [sys.executable, "-c", STATION, *arguments], Path(__file__).parents[3]
    with subprocess.Popen(command, cwd=root, **pipes) as process:
        try:
            yield process, next(line for line in process.stdout if " panel " in line)
        finally:
            process.kill()


def test_sigterm_closes_the_gpu_and_exits_with_0(tmp_path, host_kernels):
    with serving(tmp_path, host_kernels, "works") as (process, panel):
        process.terminate()
        assert process.wait(60) == 0
        assert " OK " in panel
        assert process.stdout.read().endswith("closed: [True] []\n")
        assert process.stderr.read().startswith("INFO: the back end is tensorrt, the first")


def test_a_lost_gpu_gives_error_and_then_exits_with_2(tmp_path, host_kernels):
    with serving(tmp_path, host_kernels, "breaks") as (process, panel):
        assert process.wait(60) == 2
        assert " ERROR " in panel
        assert "error: stand-in did not recover from an error: open" in process.stderr.read()
