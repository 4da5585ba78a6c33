"""A real `aoi serve` on a short simulated line, through its socket."""

import io
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
from PIL import Image

from benchmarks.scraping import value
from camera.simulator.line import SimulatedLine
from tests.scenery import dot, plate

PLATE = "{ left = 200, top = 400, width = 640, height = 640 }"
LINE = f'[camera]\nkind = "simulated"\nseed = 3\ncolumns = 1040\nrows = 1440\nplate = {PLATE}\n'
HOSTILE_ID = "<img src=x onerror=alert(1)>/../=缺陷"


@contextmanager
def serving(folder, settings=""):
    (folder / "small.toml").write_text(f"roi = {PLATE}")
    (folder / "station.toml").write_text(f'recipe = "small.toml"\nmax_upload_mb = 1\n{settings}')
    command = [Path(sys.executable).with_name("aoi"), "serve", "--port", "0"]
    command += ["--config", folder / "station.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[1] for line in process.stdout if line.startswith("Console"))
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                client.process, client.folder = process, folder / "aoi-data"
                client.token = {"Authorization": f"Bearer {(client.folder / 'token').read_text()}"}
                yield client
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("station")) as client:
        yield client


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def upload(station, body, **query):
    headers = station.token | {"Content-Type": "application/json"}
    return station.post("/api/v1/panels", content=body, params=query, headers=headers)


def test_the_line_stores_each_verdict_before_it_prints_it(tmp_path):
    with serving(tmp_path, LINE + "period_s = 0.5\nbad_share = 0.5") as station:
        printed = [next(station.process.stdout) for _ in range(6)]
        assert station.get("/readyz").json() == {"ready": True, "problems": []}
        assert value(station.get("/metrics").text, "aoi_panels_total", verdict="ERROR") == 0
        station.process.kill()
    (orphan := station.folder / "upload-in-progress-x").touch()
    with serving(tmp_path) as station:
        panels = station.get("/api/v1/panels").json()["items"][::-1][:6]
        assert not orphan.exists()
        station.process.terminate()
        assert station.process.wait() == 0

    plate_box = {"left": 200, "top": 400, "width": 640, "height": 640}
    line = SimulatedLine(columns=1040, rows=1440, plate=plate_box, bad_share=0.5)
    expected = ["NG" if line.frame(3, number).flaws else "OK" for number in range(1, 7)]
    assert set(expected) == {"OK", "NG"}
    assert [panel["verdict"] for panel in panels] == expected
    for number, (panel, text) in enumerate(zip(panels, printed, strict=True), start=1):
        assert f"SIM-3-{number}  {panel['verdict']}" in text
        assert panel["provenance"]["simulated_camera"]


def test_an_upload_is_judged_listed_and_pictured(station):
    record = upload(station, png(dot(plate(640, 640), 200, 300, 11)), part_id=HOSTILE_ID).json()
    assert (record["verdict"], record["part_id"], record["origin"]) == ("NG", HOSTILE_ID, "upload")
    assert station.get(f"/api/v1/panels/{record['id']}").json() == record
    listed = station.get("/api/v1/panels", params={"part_id": HOSTILE_ID}).json()
    assert listed == {"items": [record], "next": None}
    left, top, *_ = record["crops_xyxy"][0]
    crop = station.get(f"/api/v1/panels/{record['id']}/defects/0/crop")
    assert Image.open(io.BytesIO(crop.content)).getpixel((200 - left, 300 - top)) == 210
    thumbnail = station.get(f"/api/v1/panels/{record['id']}/thumbnail")
    assert thumbnail.headers["content-type"] == "image/jpeg"
    assert not list(station.folder.glob("upload-*"))


def test_a_body_that_is_no_image_is_stored_as_error(station):
    record = upload(station, png(plate(640, 640))[:9000]).json()
    assert record["verdict"] == "ERROR"
    assert "truncated" in record["reasons"][0]


def test_wrong_requests_are_refused(station):
    assert upload(station, b"x", recipe="../small.toml").status_code == 400
    assert upload(station, bytes((1 << 20) + 1)).status_code == 413
    assert upload(station, iter([bytes(1 << 20), b"x"])).status_code == 413
    assert station.get("/api/v1/panels/999999").status_code == 404
    assert station.get(f"/api/v1/panels/{1 << 70}").status_code == 422
    assert station.get("/api/v1/panels?verdict=FINE").status_code == 422
    assert station.get("/api/v1/panels?partId=A").status_code == 422
    assert upload(station, b"x", recipie="lgp-17").status_code == 422
    assert station.get("/api/v1/panels?cursor=x").status_code == 422


def test_changes_need_the_token_and_so_do_reads_under_another_name(station):
    assert stat.S_IMODE((station.folder / "token").stat().st_mode) == 0o600
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
        assert station.post("/api/v1/panels", content=b"x", headers=headers).status_code == 401
    outside = {"Host": "station.example"}
    for path in ("/api/v1/panels", "/api/v1/panels/1/thumbnail", "/api/v1/station", "/metrics"):
        assert station.get(path, headers=outside).status_code == 401
    assert station.get("/api/v1/panels", headers=outside | station.token).status_code == 200
    assert station.get("/healthz", headers=outside).status_code == 200


def test_a_verdict_that_cannot_be_stored_is_not_reported_and_is_later_stored_as_error(station):
    with closing(
        sqlite3.connect(station.folder / "panels.sqlite", isolation_level=None)
    ) as database:
        database.execute(
            "CREATE TRIGGER t BEFORE INSERT ON panels BEGIN SELECT RAISE(ABORT, 'disk full'); END"
        )
        refused = upload(station, png(plate(640, 640)), part_id="unheard")
        assert (refused.status_code, station.get("/readyz").status_code) == (503, 503)
        assert "disk full" in refused.json()["detail"]
        database.execute("DROP TRIGGER t")
    assert any(time.sleep(0.1) or station.get("/readyz").is_success for _ in range(300))
    (late,) = station.get("/api/v1/panels?part_id=unheard").json()["items"]
    assert (late["verdict"], late["faults"][0]["code"]) == ("ERROR", "store")
    assert upload(station, png(plate(640, 640))).json()["verdict"] == "OK"


def test_the_openapi_document_types_a_panel(station):
    schemas = station.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["Verdict"]["enum"] == ["OK", "NG", "REVIEW", "ERROR"]
    assert {"id", "verdict", "started_at"} <= set(schemas["Panel"]["required"])
