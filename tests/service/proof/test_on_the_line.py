"""The proof in a running station, whose camera gives one small plate at each trigger."""

import threading
import time
from collections import deque
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import uvicorn
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from benchmarks.rig import LINE, PLATE, free_port, is_bad
from camera.simulator.defocus import Defocus
from engines.backends.protocol import TileScan
from inspection.records import InputError
from service.cli import app
from service.config import Config
from service.line.handshake import Announcement
from service.proof.golden import Golden
from service.station import Station
from service.store.backup import back_up
from service.web.app import create_app
from tests.engines.stand_ins import Tampered, nothing
from tests.service.sample_panels import eventually

GOOD = next(name for name in "ABCDEFGH" if not is_bad(name))
BAD = next(
    name
    for name in map(str, range(1000))
    if [8 < flaw.shape.length_px < 11 for flaw in LINE.frame_of(3, name).flaws] == [True]
)
"""It has one small point, which only the networks can see."""


class Watched(Tampered):
    """It notes the rank of each tile. Its screen can be made blind."""

    blind_screen = False

    def __init__(self, model, workers):
        super().__init__(model, workers)
        self.ranks = []

    def scan(self, band, lefts, request):
        self.ranks.append(request.rank)
        if self.blind_screen and request.screen_threshold:
            return [self._workers.submit(1, lambda: TileScan(None)) for _ in lefts]
        return super().scan(band, lefts, request)


@contextmanager
def running(folder, camera=LINE, **settings):
    roi = "\n".join(f"{key} = {value}" for key, value in PLATE)
    (folder / "small.toml").write_text(f"[roi]\n{roi}")
    usual = {"recipe": str(folder / "small.toml"), "ring_rows": 8192, "budget_s": 600}
    config = Config(camera=camera, data_dir=folder / "data", **usual | settings)
    with Station(config.model_copy(update={"backend": Watched})) as station:
        assert station.feed.first_report(120) is None
        headers = {"Authorization": f"Bearer {station.token}"}
        yield station, TestClient(create_app(station), "http://127.0.0.1/api/v1", headers=headers)


def scan(station, part_id):
    """Announced, and with its probes done."""
    heard = []
    station.listeners.add(listener := lambda panel: heard.append(panel))
    station.handshake.announce(Announcement(part_id))
    eventually(lambda: heard and not station.prover.busy)
    station.listeners.remove(listener)
    return heard[0]


def codes(station):
    return [notice.code for notice in station.notices]


def test_a_drifting_lens_raises_the_alarm_while_the_image_is_still_healthy(tmp_path):
    """A threshold stands in for the detector. benchmarks/defocus.py runs the real one."""
    usual = deque(maxlen=4)

    def by_threshold(tile):
        if backend.ranks[-1] == 1:  # The plate's own tile.
            usual.append(tile.copy())
        change = min((cv2.absdiff(tile, clean) for clean in tuple(usual)), key=cv2.countNonZero)
        x, y, w, h = cv2.boundingRect((change > 25).view(np.uint8))
        return np.array([*nothing(tile), *[[x, y, x + w, y + h, 0.9, 0]] * bool(w)], np.float32)

    drift = Defocus(after_plates=12, px_per_plate=0.8, most_px=0.8)
    camera = LINE.model_copy(update={"defocus": drift, "bad_share": 0, "product": 1})
    proof = {"learning_plates": 10, "drop_withholds_ready": True}
    with running(tmp_path, camera, proof=proof) as (station, web):
        backend = station.inspector.backend
        backend.output = by_threshold
        station.prover._rng = np.random.default_rng(0)
        assert web.get("/proof").json()["state"] == "learning"
        verdicts = [scan(station, f"P{number}").verdict for number in range(12)]
        report = web.get("/proof").json()
        assert (report["state"], report["blur_px"], report["evidence"]) == ("watching", 0, 0)
        by_contrast = {cell["contrast"]: cell["found"] for cell in report["cells"]}
        assert (by_contrast[0.1], by_contrast[0.8]) == (0, 12)
        verdicts += [scan(station, f"P{number}").verdict for number in range(12, 18)]
        report = web.get("/proof").json()
        assert (report["state"], codes(station)) == ("dropped", ["sensitivity_drop"])
        assert report["blur_px"] == pytest.approx(0.8, abs=0.15)
        assert sum(period["painted"] for period in report["history"]) == 18 * 28
        assert (verdicts, station.database.last_id) == (["OK"] * 18, 18)
        assert scan(station, "late").faults[0].code == "not_ready"
        assert web.post("/proof/clear", json={"what": "sensitivity"}).json()["state"] == "watching"
        assert web.post("/proof/clear", json={"what": "baseline"}).json()["learned_plates"] == 0


def test_a_model_that_never_finds_probes_says_so_and_raises_no_alarm(tmp_path):
    with running(tmp_path, dense=True, proof={"learning_plates": 10}) as (station, web):
        station.inspector.backend.output = nothing
        for _ in range(12):
            scan(station, GOOD)
        report = web.get("/proof").json()
        assert (report["state"], report["screen"]["mode"], codes(station)) == (
            "unsuited",
            "dense",
            [],
        )
        assert station.prover.sensitivity.painted == 10 * 28


def test_probes_give_way_to_a_plate(tmp_path):
    with running(tmp_path, LINE.model_copy(update={"line_rate_hz": 3000})) as (station, _):
        backend = station.inspector.backend
        backend.output = lambda tile: time.sleep(0.03) or nothing(tile)
        station.handshake.announce(Announcement(GOOD)).verdict.result(120)
        eventually(lambda: 9 in backend.ranks)
        visit = station.handshake.announce(Announcement(GOOD))
        eventually(lambda: not station.prover._idle or visit.verdict.done())
        before = len(backend.ranks)
        visit.verdict.result(120)
        # Half a second passed before the plate's own tile. One probe may have been under way.
        assert [*backend.ranks[before:], 1].index(1) <= 1
        backend.output = nothing
        eventually(lambda: station.prover.sensitivity.painted == 28)


def test_a_miss_by_the_screen_makes_the_station_dense_or_withholds_ready(tmp_path):
    with running(tmp_path) as (station, web):
        station.inspector.backend.blind_screen = True
        assert (scan(station, GOOD).verdict, codes(station)) == ("OK", [])
        escaped = scan(station, BAD)
        assert (escaped.verdict, codes(station)) == ("OK", ["screen_miss_dense"])
        screen = web.get("/proof").json()["screen"]
        assert (screen["mode"], screen["miss"]["panel_id"]) == ("forced_dense", escaped.id)
        station.prover.sensitivity.active = False
        assert (scan(station, BAD).verdict, station.metrics.line.dense) == ("NG", True)
        saved = station.prover.sensitivity.saved  # As if the panel had been a large one.
        slow = {k: m.model_copy(update={"dense_s": 500}) for k, m in saved.value.misses.items()}
        saved.commit(saved.value.model_copy(update={"misses": slow}))
    with running(tmp_path, proof={"probes": False}) as (station, web):
        assert (codes(station), len(station.problems)) == (["screen_miss_withheld"], 1)
        assert station.trigger(GOOD) is None
        eventually(lambda: station.database.last_id == 4)
        assert station.database.get(4).verdict == "ERROR"
        assert station.trigger(BAD) is None  # Other defects may be unseen, so nobody can pass it.
        eventually(lambda: station.database.last_id == 5)
        decision = {"verdict": "OK", "reason": "dust", "author": "A"}
        refused = web.post("/panels/5/decisions", json=decision)
        assert (station.database.get(5).verdict, refused.status_code) == ("NG", 400)
        clear = {"url": "/proof/clear", "json": {"what": "screen"}}
        assert web.post(**clear, headers={"Authorization": ""}).status_code == 401
        assert web.post(**clear).json()["screen"]["mode"] == "screened"
        assert scan(station, GOOD).verdict == "OK"


@contextmanager
def command_line(station):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(create_app(station), port=port, log_config=None))
    (thread := threading.Thread(target=server.run)).start()
    try:
        eventually(lambda: server.started)
        where = ["--port", str(port), "--data-dir", str(station.config.data_dir)]
        yield lambda words: CliRunner().invoke(app, [*words.split(), *where])
    finally:
        server.should_exit = True
        thread.join()


def test_a_failed_golden_check_withholds_ready_until_one_passes(tmp_path):
    with running(tmp_path, proof={"probes": False}) as (station, web), command_line(station) as aoi:
        good, bad = scan(station, GOOD), scan(station, BAD)
        assert "must be NG" in str(aoi(f"golden add 坏 bad --panel {good.id}").exception)
        assert aoi(f"golden add 坏 bad --panel {bad.id}").exit_code == 0
        assert aoi(f"golden add fine good --panel {good.id} --part-id {GOOD}").exit_code == 0
        assert aoi("golden check 坏 --scan").exit_code == 0
        known = scan(station, GOOD)
        assert (known.origin, known.verdict) == ("golden", "REVIEW")

        station.inspector.backend.output = nothing
        failed = aoi("golden check 坏 --scan")
        assert (failed.exit_code, "was not found" in failed.stdout) == (1, True)
        assert station.database.get(5).verdict == "REVIEW"
        assert "fine  good  recipe small  passed at" in aoi("golden list").stdout
        assert aoi("proof show").stdout.startswith("off: ")
        assert len(web.get("/panels", params={"origin": "line"}).json()["items"]) == 2
        counted = web.get("http://127.0.0.1/metrics").text.splitlines()
        panels = (line for line in counted if line.startswith(("aoi_panels_", "aoi_uploads_")))
        assert sum(float(line.split()[-1]) for line in panels) == 2
        back_up(tmp_path / "data", (restored := tmp_path / "restored") / "data")

    with running(restored, proof={"probes": False}) as (station, web):
        assert (codes(station), station.handshake.ready) == (["golden_failed"], False)
        assert scan(station, "part").faults[0].code == "not_ready"
        for method, path in (("POST", "/坏/check"), ("DELETE", "/坏"), ("DELETE", "/坏/check")):
            assert (
                web.request(method, f"/golden{path}", headers={"Authorization": ""}).status_code
                == 401
            )
        assert web.post("/golden/unknown/check").status_code == 404

        other = next(name for name in "STUVWXYZ" if not is_bad(name))
        assert web.post("/golden/坏/check").json()["armed"] == "坏"
        eventually(lambda: station.handshake.ready)
        assert (scan(station, other).verdict, codes(station)) == ("REVIEW", ["golden_failed"])
        web.post("/golden/坏/check")
        assert (scan(station, BAD).verdict, codes(station)) == ("NG", [])
        assert scan(station, other).verdict == "OK"
        checks = web.get("/golden").json()["plates"][0]["checks"]
        assert [(c["panel_id"], c["passed"]) for c in checks] == [
            (8, True),
            (7, False),
            (5, False),
            (3, True),
        ]


def test_a_damaged_file_is_not_taken_for_no_failure(tmp_path):
    (tmp_path / "golden.json").write_text('{"plates": {"a"')
    with pytest.raises(InputError, match=r"golden\.json is damaged"):
        Golden(tmp_path)


def test_a_finding_stands_while_the_disk_refuses_it_and_a_request_does_not(tmp_path):
    saved = Golden(tmp_path / "gone").saved
    first, second = saved.value, saved.value.model_copy()
    with pytest.raises(FileNotFoundError):
        saved.commit(second)
    assert saved.value is first
    saved.record(second)
    assert (saved.value is second, saved.owed) == (True, True)
    (tmp_path / "gone").mkdir()
    saved.flush()
    assert not saved.owed
    assert [file.name for file in (tmp_path / "gone").iterdir()] == ["golden.json"]
