"""A station on the test producer: each way of framing, each fault, and the next good plate."""

import json
import queue
import threading
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from benchmarks.scraping import value
from camera.genicam.source import GenICamSource
from camera.simulator.plates import SimulatedFrame
from inspection.geometry import Box
from inspection.records import InputError
from service.cli import app
from service.config import Config, load_config
from service.station import Station
from service.web.app import create_app
from tests.camera.feeding import PATIENCE_S, running, wait_until, wait_until_ready
from tests.camera.producer import Replay
from tests.inspection.appearance.scenes import chipped, stained
from tests.scenery import dot

PLATE = Box(8000, 200, 8640, 840)
GOOD = SimulatedFrame(1, 0, (16384, 1040), PLATE).pixels()
GOOD.flags.writeable = False


class Line:
    """A running station, seen as its users see it."""

    def __init__(self, station, replay, panels):
        self.station, self.replay, self._panels = station, replay, panels
        self.web = TestClient(create_app(station), base_url="http://127.0.0.1")
        self.good = replay.load(GOOD)

    def trigger(self, part_id):
        token = {"Authorization": f"Bearer {self.station.token}"}
        return self.web.post("/api/v1/trigger", params={"part_id": part_id}, headers=token)

    def start(self, part_id, frame=None, *fault):
        """A failed frame may still be passing, so like any client this tries again."""
        self.replay.scan(frame or self.good, *fault)
        for _ in range(1000):
            wait_until_ready(self.station.feed)
            if self.trigger(part_id).status_code == 202:
                return
        pytest.fail("the trigger was never taken")

    def next_panel(self):
        return self._panels.get(timeout=PATIENCE_S)

    def judge(self, part_id, frame=None, *fault):
        self.start(part_id, frame, *fault)
        panel = self.next_panel()
        assert panel.part_id == part_id
        return panel

    def metric(self, name, **labels):
        return value(self.web.get("/metrics").text, f"aoi_{name}", **labels)

    def count(self, code):
        return self.metric("source_faults_total", code=code)


def configure(replay, camera, **keys):
    recipe = replay.folder / "small.toml"
    recipe.write_text("roi = { left = 8000, top = 200, width = 640, height = 640 }")
    usual = {"recipe": str(recipe), "ring_rows": 8192, "budget_s": 600}
    return Config(**usual | keys, camera=camera, data_dir=replay.folder / "data")


@contextmanager
def line_on(replay, camera, **keys):
    panels, free = queue.Queue(), threading.Event()
    free.set()

    def announce(panel):
        panels.put(panel)
        free.wait(PATIENCE_S)

    with Station(configure(replay, camera, **keys), announce) as station:
        line = Line(station, replay, panels)
        line.free = free
        yield line


@pytest.fixture(scope="module")
def line(library, tmp_path_factory):
    replay = Replay(library, tmp_path_factory.mktemp("line"))
    features = {"Height": 100, "TriggerSource": "Software"}
    camera = replay.settings(16384, 1040, features, framing="software", stall_s=0.3)
    with line_on(replay, camera) as line:
        assert line.judge("first").verdict == "OK"
        yield line


@pytest.mark.parametrize(
    ("fault", "at_buffer", "code"),
    [
        ("gap", 0, "frame_gap"),
        ("gap", 5, "frame_gap"),
        ("renumber", 5, "frame_gap"),
        ("incomplete", 5, "incomplete_buffer"),
        ("incomplete", 10, "incomplete_buffer"),
        ("underrun", 5, "underrun"),
        ("resize", 5, "format_changed"),
        ("reformat", 0, "format_changed"),
        ("cut", 5, "short_frame"),
        ("stop", 5, "stalled"),
        ("crash", 5, "source_crash"),
        ("hang", 5, "source_hang"),
    ],
)
def test_a_fault_makes_its_panel_error_and_the_next_good_plate_is_ok(line, fault, at_buffer, code):
    before = line.count(code)
    panel = line.judge(fault, line.good, fault, at_buffer)
    assert (panel.verdict, [each.code for each in panel.faults]) == ("ERROR", [code])
    assert line.judge("after").verdict == "OK"
    assert line.count(code) == before + 1
    assert line.web.get("/readyz").json() == {"ready": True, "problems": []}


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda frame: np.full_like(frame, 255),
        lambda frame: frame * (np.arange(16384) < 8320),
        lambda frame: cv2.GaussianBlur(frame, (0, 0), 4),
    ],
    ids=["black", "white", "half-covered", "defocused"],
)
def test_a_frame_that_arrives_whole_but_shows_too_little_is_not_ok(line, spoil):
    assert line.judge("spoilt", line.replay.load(spoil(GOOD))).verdict != "OK"
    assert line.judge("after").verdict == "OK"


def filled(rows, columns, level=None):
    def spoil(frame):
        frame = frame.copy()
        frame[rows, columns] = frame[rows, columns].mean() if level is None else level
        return frame

    return spoil


@pytest.mark.parametrize(
    ("spoil", "finding"),
    [
        (lambda frame: stained(frame, 8300, 500, 40, -0.25), "dark_area"),
        (lambda frame: stained(frame, 8300, 500, 40, 0.25), "bright_area"),
        (filled(slice(440, 560), slice(8240, 8360)), "missing_texture"),
        (lambda frame: chipped(frame, (8000, 200), 80), "chipped_edge"),
        (filled(slice(500, 520), slice(None), 0), "blank_rows"),
        (filled(slice(740, 840), slice(None), 6), "plate_size"),
        (filled(slice(200, 840), slice(8640, 9200), 90), "plate_outside"),
    ],
)
def test_a_wrong_or_marked_plate_is_named_and_the_next_good_one_is_ok(line, spoil, finding):
    panel = line.judge("spoilt", line.replay.load(spoil(GOOD)))
    assert panel.verdict != "OK"
    assert finding in [f.code for f in panel.faults] + [a.kind for a in panel.anomalies]
    assert line.judge("after").verdict == "OK"


def test_a_cable_pulled_in_mid_plate_is_not_ready_until_it_is_back(line):
    panel = line.judge("pulled", line.good, "unplug", 5)
    assert (panel.verdict, panel.faults[0].code) == ("ERROR", "camera_lost")
    feed = line.station.feed
    wait_until(feed, lambda: "finds no camera" in feed.problem)
    answer = line.web.get("/readyz")
    assert answer.status_code == line.trigger("too soon").status_code == 503
    assert answer.json()["problems"] == [
        "replay.cti finds no camera: check its power and its cable"
    ]
    line.replay.plug_in()
    assert line.judge("after").verdict == "OK"


def test_an_idle_camera_is_no_fault_but_a_cable_pulled_from_it_is(line):
    feed = line.station.feed
    assert line.judge("before").verdict == "OK"
    before = feed.faults.copy()
    with feed.changed:
        assert not feed.changed.wait_for(lambda: feed.problem or feed.faults != before, 1)
    line.replay.unplug()
    wait_until(feed, lambda: feed.faults["camera_lost"] > before["camera_lost"])
    assert line.metric("ready") == 0
    line.replay.plug_in()
    assert line.judge("after").verdict == "OK"


def test_an_overrun_makes_that_panel_error_and_the_next_one_right(line):
    line.free.clear()
    line.judge("holds the loop up")
    for number in range(8):
        line.start(str(number))
    wait_until(line.station.feed, lambda: line.station.feed.faults["ring_overrun"])
    line.free.set()
    panels = [line.next_panel() for _ in range(8)]
    assert [panel.verdict for panel in panels] == ["OK"] * 7 + ["ERROR"]
    assert panels[-1].faults[0].code == "ring_overrun"
    assert line.judge("after", line.replay.load(dot(GOOD.copy(), 8300, 500, 11))).verdict == "NG"


def test_a_trigger_needs_the_token_and_its_part_id_stays_text(line):
    assert line.web.post("/api/v1/trigger").status_code == 401
    assert line.trigger("x" * 257).status_code == 422
    part_id = "<b>缺陷</b> '/../"
    line.judge(part_id)
    (record,) = line.web.get("/api/v1/panels", params={"part_id": part_id}).json()["items"]
    assert (record["verdict"], record["provenance"]["simulated_camera"]) == ("OK", True)


def test_dirt_on_the_optics_raises_an_alarm_until_a_clean_plate_passes(line, caplog):
    dirty = GOOD.copy()
    dirty[:, 8298:8303] //= 2
    assert line.judge("dirty", line.replay.load(dirty)).verdict != "OK"
    assert line.web.get("/api/v1/station").json()["alarms"] == ["clean the optics at column 8300"]
    assert "clean the optics at column 8300" in caplog.text
    assert line.metric("optics_alarms") == 1
    assert line.judge("clean").verdict == "OK"
    assert (line.station.alarms, line.metric("optics_alarms")) == ((), 0)


def test_the_cameras_own_trigger_gets_back_in_step_after_each_loss(replay):
    """The very first buffer has no frame ID before it, so its loss shows only as a stall."""
    frames = np.random.default_rng(0).integers(0, 256, (6, 300, 64), np.uint8)
    camera = replay.settings(64, 300, {"Height": 100}, stall_s=0.2)
    with running(GenICamSource(camera)) as feed:
        replay.scan(replay.load(frames[0]), "gap", 0)
        wait_until(feed, lambda: feed.faults["stalled"])
        for pixels, fault in zip(frames[1:], ("none", "gap") * 2 + ("none",), strict=True):
            replay.scan(replay.load(pixels), fault, 2)
        panels = [feed.next_panel(PATIENCE_S) for _ in frames]
        for panel, pixels in zip(panels[1::2], frames[1::2], strict=True):
            assert np.array_equal(panel.read(0, 300)[..., 0], pixels)
    assert [panel.fault.code for panel in panels[::2]] == ["stalled", "frame_gap", "frame_gap"]


def test_free_running_plates_land_at_the_roi_and_a_stop_costs_only_one(replay):
    camera = replay.settings(16384, 1040, {"Height": 130}, framing="edge", stall_s=0.3)
    bad = dot(GOOD.copy(), 8300, 500, 11)
    with line_on(replay, camera) as line:
        replay.scan(replay.load(np.vstack([GOOD[:77], GOOD, GOOD[:5], bad, GOOD[:48]])))
        replay.scan(replay.load(GOOD[:520]))
        panels = [line.next_panel() for _ in range(3)]
        replay.scan(replay.load(np.vstack([GOOD[520:], GOOD])))
        panels.append(line.next_panel())
        assert line.trigger("A").status_code == 409
    assert [panel.verdict for panel in panels] == ["OK", "NG", "ERROR", "OK"]
    assert panels[2].faults[0].code == "stalled"
    assert {panels[index].coverage.region_xyxy for index in (0, 1, 3)} == {PLATE}


def test_a_whole_frame_arrives_byte_exact_and_is_judged_as_its_file_is(replay, tmp_path):
    # A small plate at the far end keeps the detector's work small. Noise makes every row unique.
    frame = SimulatedFrame(2, 0, plate=Box(14_000, 23_000, 15_200, 23_640))
    pixels = dot(frame.pixels(), 15_000, 23_300, 11)
    pixels[:, :16] = np.random.default_rng(0).integers(3, 10, (25_000, 16))
    recipe = tmp_path / "far.toml"
    recipe.write_text("roi = { left = 14000, top = 23000, width = 1200, height = 640 }")
    camera = replay.settings(16384, 25_000, {"Height": 512}, hang_s=PATIENCE_S)
    replay.scan(loaded := replay.load(pixels))
    with line_on(replay, camera, recipe=str(recipe), ring_rows=25_000) as line:
        panel = line.next_panel().model_dump(mode="json")
        assert line.metric("source_rows_total") == 25_000
        assert np.array_equal(line.station.feed.ring.read(0, 25_000), pixels)
    (tmp_path / loaded[0]).unlink()

    tifffile.imwrite(image := tmp_path / "frame.tif", pixels)
    printed = CliRunner().invoke(app, ["inspect", str(image), "--recipe", str(recipe), "--json"])
    image.unlink()
    assert (panel["verdict"], panel["coverage"]["tiles"]) == ("NG", 2)
    for key in ("verdict", "reasons", "defects", "anomalies", "coverage"):
        assert panel[key] == json.loads(printed.stdout)[key]


@pytest.mark.parametrize(
    ("features", "keys", "words"),
    [
        ({"Width": 32}, {}, "Width is 32, but columns is 64"),
        ({"Height": 5000}, {}, "over half of ring_rows"),
        ({}, {"framing": "software"}, "rows that no trigger asked for"),
    ],
)
def test_a_mistake_that_only_the_camera_shows_is_the_problem_and_is_logged(
    replay, caplog, features, keys, words
):
    frame = replay.load(GOOD[:, :64])
    for _ in range(10):  # One for each new process, as from a camera that runs free.
        replay.scan(frame)
    with running(GenICamSource(replay.settings(64, 9000, features, **keys))) as feed:
        wait_until(feed, lambda: +feed.faults and words in (feed.problem or ""))
    assert words in caplog.text


@pytest.mark.parametrize(
    ("camera_keys", "keys", "words"),
    [
        ({"cti": Path("absent.cti")}, {}, "camera.cti: absent.cti does not exist"),
        ({"flat_field": Path("absent.json")}, {}, "absent.json: No such file"),
        ({"rows": 800}, {}, r"ends at \(8640, 840\), outside the camera's frame"),
        ({"framing": "edge"}, {"recipe": "whole-image"}, "needs a recipe with a roi"),
        ({"simulated": False}, {}, "a real camera needs a recipe that names its model"),
    ],
)
def test_any_other_mistake_stops_the_station_at_once(replay, camera_keys, keys, words):
    camera = replay.settings(16384, 1040).model_copy(update=camera_keys)
    with pytest.raises(InputError, match=words):
        Station(configure(replay, camera, **keys))


def test_the_example_asks_the_camera_for_whole_frames():
    deploy = Path(__file__).parents[3] / "deploy"
    camera = load_config(deploy / "station.example.toml").camera
    values = {feature.name: feature.value for feature in camera.features}
    assert (camera.columns, camera.rows) == (values["Width"], 25_000)
    assert values["Height"] * values["AcquisitionBurstFrameCount"] == 25_000
