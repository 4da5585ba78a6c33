"""Whole panels on the stand-in, with the bundled detector's own output."""

import json
from functools import partial

import numpy as np
import pytest

from benchmarks import gpu_check
from engines.backends.cpu import CpuBackend
from engines.backends.protocol import select_candidates
from engines.gpu.backend import GpuBackend
from engines.gpu.lanes import Setup
from engines.pipeline import Inspector
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.rows import ArrayRows
from tests.engines.gpu.stand_in import Runner
from tests.scenery import plate

SMALL = gpu_check.Scale((840, 840), Box(100, 100, 740, 740), defects=2, panels=2)


def stand_in(machine, model, network):
    return Setup("stand-in", model, machine.open, partial(Runner, network, 25200), batch=2)


@pytest.fixture
def check(machine, model, detect, monkeypatch):
    def look(_self, tile, request):  # The CPU's side need not compute the same tiles again.
        return select_candidates(detect([tile])[0], request.least_score)

    monkeypatch.setattr(CpuBackend, "_look", look)
    return lambda network, plain_s: gpu_check.check(
        stand_in(machine, model, network), SMALL, lambda *_: plain_s
    )


def failed(report):
    return {name for name, finding in report["checks"].items() if not finding["passed"]}


def test_a_cuda_error_in_mid_panel_is_error_and_the_next_panel_is_judged(machine, model, detect):
    class Faulting(ArrayRows):
        def read(self, top, bottom):
            if top == 630:
                machine.failing["upload"] = 1
            return super().read(top, bottom)

    pixels, recipe = plate(640, 1270), Recipe(name="whole")
    with Inspector(model, lambda *_: GpuBackend(stand_in(machine, model, detect))) as inspector:
        spoilt = inspector.inspect(Faulting(pixels), recipe).result
        sound = inspector.inspect(ArrayRows(pixels), recipe).result
    assert (spoilt.verdict, [fault.code for fault in spoilt.faults]) == ("ERROR", ["backend"])
    assert (sound.verdict, sound.coverage.tiles_to_detector) == ("OK", 2)
    assert (sound.provenance.backend, sound.provenance.dense) == ("stand-in", True)


def test_gpu_check_passes_a_sound_device(check, detect):
    report = json.loads(json.dumps(check(detect, plain_s=1e6)))
    assert failed(report) <= {"host memory"}  # Other tests' threads share this process.
    assert (report["gpu"], report["backend"], report["tiles"]) == ("stand-in", "stand-in", 1)
    assert len(report["checks"]) == 13
    assert report["checks"]["bad frame"]["measured"].startswith("NG")
    assert report["checks"]["black frame"]["measured"].startswith("ERROR")
    assert len(report["milliseconds"]["stages"]) == 6


def test_gpu_check_fails_a_device_that_mixes_slots_leaks_and_is_slow(check, machine, detect):
    def careless(tiles):
        if len(tiles) == 1:
            machine.devices[-1].blocks[-len(machine.batches)] = np.broadcast_to(
                np.uint8(0xA5), 20 << 20
            )
        return detect(tiles[::-1])

    report = check(careless, plain_s=1e-9)
    assert failed(report) - {"host memory"} == {"candidates", "batch slots", "gpu memory", "speed"}
    assert not report["passed"]
