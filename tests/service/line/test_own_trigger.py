"""Announced parts on the test producer, with each way of framing."""

from contextlib import closing

import numpy as np
import pytest

from benchmarks.rig import free_port
from camera.simulator.plates import SimulatedFrame
from inspection.geometry import Box
from service.config import Config
from service.line.handshake import Announcement
from service.plc.registers import CONTROL, Control, Status
from service.plc.settings import PlcSettings
from service.plc.simulator import SimulatedPlc
from service.station import Station
from tests.camera.conftest import library, replay  # noqa: F401
from tests.camera.feeding import PATIENCE_S
from tests.scenery import dot
from tests.service.sample_panels import eventually

GOOD = SimulatedFrame(1, 0, (1040, 1040), Box(200, 200, 840, 840)).pixels()
BAD = dot(GOOD.copy(), 500, 500, 11)


@pytest.fixture
def station_on(replay):  # noqa: F811
    def build(framing, plc=None, **features):
        camera = replay.settings(1040, 1040, {"Height": 130} | features, framing=framing)
        for number, top in ((1, 200), (2, 150)):
            roi = f"roi = {{ left = 200, top = {top}, width = 640, height = 640 }}"
            (replay.folder / f"{number}.toml").write_text(roi)
        numbers = {number: str(replay.folder / f"{number}.toml") for number in (1, 2)}
        keys = {"recipe": numbers[1], "recipe_numbers": numbers, "ring_rows": 8192, "budget_s": 600}
        station = Station(Config(camera=camera, data_dir=replay.folder / "data", plc=plc, **keys))
        station.replay = replay
        return station

    return build


def clear_path(station):
    eventually(lambda: station.handshake.path_clear() or station.handshake.ready)


def announce(station, part_id, *plates, recipe=1):
    """A busy machine may bring a plate late. Like a real line, this then tries again."""
    for _ in range(20):
        clear_path(station)
        frames = [station.replay.load(plate) for plate in plates]
        visit = station.handshake.announce(Announcement(part_id, recipe_number=recipe))
        for frame in frames:
            station.replay.scan(frame)
        panel = visit.verdict.result(PATIENCE_S)
        if not plates or [fault.code for fault in panel.faults] != ["no_panel"]:
            return panel
    pytest.fail("the plate never came in time")


def said(panel):
    return panel.part_id, panel.verdict, [fault.code for fault in panel.faults]


def test_the_software_trigger_scans_the_announced_part(station_on):
    with station_on("software", TriggerSource="Software") as station:
        eventually(lambda: station.handshake.ready)
        station.replay.scan(station.replay.load(BAD))
        visit = station.handshake.announce(Announcement("A", "L7", 5))
        panel = visit.verdict.result(PATIENCE_S)
        assert (*said(panel), panel.lot, panel.sequence) == ("A", "NG", [], "L7", 5)

        station._loop._test_backend = lambda: None  # It would find the back end sound.
        station._loop.backend_problem = "the back end failed"
        refused = station.handshake.announce(Announcement("B")).verdict.result(0)
        assert said(refused) == ("B", "ERROR", ["not_ready"])
        assert "back end failed" in refused.reasons[0]

        station._loop.backend_problem = None
        station.changeover.changed = lambda _: 1 / 0
        broken = station.handshake.announce(Announcement("C", recipe_number=2)).verdict.result(0)
        assert (said(broken), station.handshake.ready) == (("C", "ERROR", ["internal"]), True)


def test_a_plate_that_never_came_is_not_replaced_by_the_next_even_across_a_restart(station_on):
    with station_on("frame") as station:
        assert said(announce(station, "A", BAD)) == ("A", "NG", [])
        assert said(announce(station, "B")) == ("B", "ERROR", ["no_panel"])
    with station_on("frame") as station:
        heard = []
        station.listeners.add(heard.append)
        eventually(lambda: not station.problems)
        refused = station.handshake.announce(Announcement("C")).verdict.result(0)
        assert said(refused) == ("C", "ERROR", ["out_of_step"])
        assert "last stopped" in refused.reasons[0]
        station.replay.scan(station.replay.load(GOOD))
        eventually(lambda: len(heard) == 2)
        assert (said(heard[1]), station.handshake.ready) == ((None, "OK", []), False)
        assert said(announce(station, "D", GOOD, GOOD)) == ("D", "ERROR", ["out_of_step"])
        clear_path(station)
        waiting = station.handshake.announce(Announcement("E"))
    assert waiting.verdict.result(0).verdict == "ERROR"


def test_after_a_stray_plate_the_plc_sees_ready_only_once_it_has_said_path_clear(station_on):
    link = PlcSettings(host="127.0.0.1", port=free_port(), peers=["127.0.0.1"])
    with station_on("frame", link) as station, closing(SimulatedPlc(link, PATIENCE_S)) as plc:
        plc.wait(lambda view: Status.READY in view.status)
        station.replay.scan(station.replay.load(GOOD))
        eventually(lambda: station.database.last_id)
        assert Status.READY not in plc.wait(lambda view: Status.OUT_OF_STEP in view.status).status
        plc.write(CONTROL, [Control.PATH_CLEAR])
        assert Status.OUT_OF_STEP not in plc.wait(lambda view: Status.READY in view.status).status


def test_another_recipe_moves_the_frame_that_is_cut_around_an_edge(station_on):
    with station_on("edge") as station:
        station.changeover.select(2)
        assert not station.handshake.ready
        eventually(lambda: station.handshake.ready)
        station.changeover.select(1)
        station.changeover.select(2)
        panel = announce(station, "A", np.vstack([GOOD, GOOD[:130]]), recipe=2)
        assert said(panel) == ("A", "OK", [])
        assert (panel.provenance.recipe, panel.coverage.region_xyxy) == ("2", (200, 150, 840, 790))
        assert not +station.feed.faults
