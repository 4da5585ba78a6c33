"""Signals to a real `aoi serve`, which leads a process group of its own."""

import itertools
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.rig import PATIENCE_S, Rig
from tests.service.sample_panels import eventually


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path, wrapper=["setsid"])
    yield rig
    rig.process.kill()
    rig.plc.close()
    rig.web.close()


def storm(rig, *signals):
    """So close together that one arrives while the last is being handled."""
    for number in itertools.islice(itertools.cycle(signals), 1000):
        with suppress(ProcessLookupError):
            os.killpg(rig.process.pid, number)
        time.sleep(1e-5)


def assert_it_ends_in_order(rig):
    assert rig.process.wait(PATIENCE_S) == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(rig.process.pid, 0)


def loads_its_model(rig):
    return "openvino" in Path(f"/proc/{rig.process.pid}/maps").read_text()


def test_a_station_that_is_stopped_as_it_starts_ends_and_can_start_again(rig):
    for moment, number in ((loads_its_model, signal.SIGINT), (Rig.sources, signal.SIGTERM)):
        rig.launch()
        eventually(lambda moment=moment: moment(rig))
        os.killpg(rig.process.pid, number)
        assert_it_ends_in_order(rig)
        rig.stop()
    assert not [line for line in rig.printed if line.startswith(("Traceback", "WARNING"))]


def test_hang_ups_cost_no_part_and_any_number_of_stops_end_the_station(rig):
    rig.start()
    sources, request = rig.sources(), rig.trigger("A")
    storm(rig, signal.SIGHUP)
    assert not rig.result(request).error
    eventually(lambda: "INFO: the recipes were reloaded\n" in rig.printed)
    assert rig.sources() == sources

    storm(rig, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    assert_it_ends_in_order(rig)
    rig.stop()
    assert not [line for line in rig.printed if line.startswith(("Traceback", "WARNING"))]


def test_a_station_stops_when_its_terminal_closes(rig):
    window, terminal = os.openpty()
    command = ["setsid", "--ctty", *rig.command[1:]]
    rig.process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    with os.fdopen(window) as screen:
        assert any(line.startswith("Console") for line in screen)
    assert_it_ends_in_order(rig)
