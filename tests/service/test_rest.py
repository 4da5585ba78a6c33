"""Reports, exports, the event stream and the OpenAPI document, of a real `aoi serve`."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pytest

from benchmarks.bad_clients import connect, head, wrong_json
from benchmarks.command import AOI
from benchmarks.serving import serving
from service.store.database import Database
from service.store.search import Search
from service.web.access import host_name
from service.web.event_routes import MOST_STREAMS
from service.web.upload_routes import LARGE_BYTES, MOST_UPLOADS
from tests.fuzzing import ODD, rounds
from tests.scenery import dot, plate
from tests.service.sample_panels import eventually, record
from tests.service.test_serve import png

BODIES = wrong_json()
NIGHT = {"since": "2025-01-01T22:00:00+08:00", "until": "2025-01-02T14:00:00+08:00"}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    (folder / "aoi-data").mkdir()
    with closing(Database(folder / "aoi-data" / "panels.sqlite")) as database:
        for verdict, at, kinds, labels in [
            ("OK", "01T23:59", [], {"part_id": "A", "lot": "L"}),
            ("NG", "02T00:01", ["point", "point", "line"], {"part_id": "B", "lot": "L"}),
            ("OK", "02T00:02", [], {"part_id": "B", "lot": "L"}),
            ("OK", "02T06:00", [], {"part_id": "=C"}),
            ("NG", "02T06:01", ["line"] * 9, {"origin": "upload"}),
        ]:
            database.add(record(verdict, f"2025-01-{at}+08:00", kinds, **labels))
    settings = {"shifts": {"timezone": "Asia/Shanghai"}, "allowed_hosts": ["AOI.example"]}
    with serving(folder, settings) as (client, _):
        client.data_dir = folder / "aoi-data"
        yield client


def events(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            fields.update([line.split(": ", 1)])
        elif "event" in fields:
            yield fields["event"], int(fields["id"]), json.loads(fields["data"])


def test_yield_counts_each_part_of_the_line_once(web):
    def items(**query):
        report = web.get("/api/v1/yield", params=NIGHT | query).json()
        return [(item["name"], item["parts"], item["first_pass_yield"]) for item in report["items"]]

    assert items(by="shift") == [("2025-01-01 night", 2, 0.5), ("2025-01-02 early", 1, 1)]
    assert items(by="day") == [("2025-01-01", 2, 0.5), ("2025-01-02", 1, 1)]
    assert items(by="lot") == [("L", 2, 0.5), (None, 1, 1)]
    assert items(by="lot", origin="upload") == [(None, 1, 0)]
    assert items()[:2] == [("2025-01-01 22:00", 0, None), ("2025-01-01 23:00", 1, 1)]
    assert len(web.get("/api/v1/yield").json()["items"]) == 25
    assert web.get("/api/v1/yield?since=2001-01-01T00:00:00").status_code == 400
    assert web.get("/api/v1/yield?since=20250102").status_code == 422


def test_the_pareto_the_summaries_and_the_export_show_the_same_panels(web):
    bars = web.get("/api/v1/pareto").json()["items"]
    assert [(b["kind"], b["found"], b["panels"], b["cumulative_share"]) for b in bars] == [
        ("point", 2, 1, 2 / 3),
        ("line", 1, 1, 1),
    ]
    (brief,) = web.get("/api/v1/summaries?kind=point&origin=line").json()["items"]
    assert (brief["id"], brief["defect_count"]) == (2, 3)
    sheet = web.get("/api/v1/export/panels.csv?origin=line")
    assert sheet.headers["content-type"] == "text/csv; charset=utf-8"
    assert [line.split(",")[1] for line in sheet.text.splitlines()[1:]] == ["'=C", "B", "B", "A"]


def test_the_stream_resumes_then_goes_on_live(web):
    with web.stream("GET", "/api/v1/events?after=0", headers={"Last-Event-ID": "3"}) as stream:
        heard = events(stream)
        name, last_id, state = next(heard)
        assert (name, last_id, state["ready"]) == ("station", 3, True)
        new = web.post("/api/v1/panels?part_id=a%0A%0Adata:%20b", content=b"x").json()
        panels = (event[1:] for event in heard if event[0] == "panel")
        *replayed, live = itertools.islice(panels, new["id"] - 3)
        assert ([number for number, _ in replayed][:2], live) == ([4, 5], (new["id"], new))
    with web.stream("GET", "/api/v1/events?after=999999") as stream:
        assert next(events(stream)) == ("gap", new["id"], {"after": 999999, "until": new["id"]})


@pytest.mark.parametrize(
    ("method", "path", "most"),
    [("GET", "/api/v1/events", MOST_STREAMS), ("POST", "/api/v1/panels", MOST_UPLOADS)],
)
def test_lasting_requests_are_limited_and_give_their_places_back(web, method, path, most):
    def status():
        with web.stream(method, f"{path}?unknown=1") as response:
            return response.status_code

    length, token = f"Content-Length: {9 * (method == 'POST')}", web.headers["Authorization"]
    request = head(f"{method} {path}", length, f"Authorization: {token}")
    with ExitStack() as sockets:
        for _ in range(most + 1):
            sockets.enter_context(connect(web.base_url.port)).sendall(request)
        eventually(lambda: status() == 429)
    eventually(lambda: status() == 422)


def test_slow_senders_do_not_hold_up_another_upload(web):
    token = f"Authorization: {web.headers['Authorization']}"
    with ExitStack() as sockets:
        for _ in range(3):
            slow = sockets.enter_context(connect(web.base_url.port))
            slow.sendall(head("POST /api/v1/panels", token, "Content-Length: 9") + b"x")
        eventually(lambda: len(list(web.data_dir.glob("upload-*"))) == 3)
        for size in (1, LARGE_BYTES + 999_999):
            assert web.post("/api/v1/panels", content=bytes(size)).json()["verdict"] == "ERROR"
        assert len(list(web.data_dir.glob("upload-*"))) == 3


@pytest.mark.parametrize("name", BODIES)
def test_a_costly_json_body_gets_a_short_refusal_and_is_not_read_without_the_token(web, name):
    body, refusal = BODIES[name]
    post = partial(web.post, "/api/v1/recipes/replay", content=body.replace(b"small", b"lgp-17"))
    reply = post(headers={"Content-Type": "application/json"})
    assert re.search(refusal, f"{reply.status_code} {reply.text}")
    assert len(reply.content) < 20_000
    assert post(headers={"Authorization": ""}).status_code == 401


def test_fuzzed_queries_and_cursors_are_answered_or_refused(web):
    times = [
        f"{day}T{at}"
        for day in ("0001-01-01", "1969-12-31", "2025-01-02", "9999-12-31")
        for at in ("00:00:00+23:59", "23:59:59.999999-23:59")
    ]
    paths = web.get("/openapi.json").json()["paths"]
    asked = {path: ways["get"].get("parameters") for path, ways in paths.items() if "get" in ways}
    asked = {path: given for path, given in asked.items() if given and "events" not in path}
    for rng in rounds(100, "queries"):
        path, query = rng.choice(list(asked)), {}
        for given in rng.sample(parameters := asked[path], len(parameters)):
            usual = given["schema"].get("enum") or ["1", "9" * 18, "NG", "lgp-17"]
            usual = times if given["name"] in ("since", "until") else usual
            value = rng.choice(rng.choice([ODD, usual, usual]))[:2000]
            if given["in"] == "path":
                path = path.replace(f"{{{given['name']}}}", quote(value, safe=""))
            elif len(query) < rng.randint(1, 3):
                query[given["name"]] = value
        assert web.get(path, params=query).status_code < 500, (path, query)


def test_only_allowed_hosts_are_served_and_they_need_the_token(web):
    def status(host, path="/api/v1/yield", **headers):
        return web.get(path, headers={"Host": host} | headers).status_code

    assert (status("other.example"), status("other.example", "/")) == (421, 421)
    assert (status("aoi.example:443"), status("[::1]:80", Authorization="")) == (200, 200)
    for path in ("yield", "pareto", "summaries", "events", "export/panels.csv"):
        assert status("aoi.example", f"/api/v1/{path}", Authorization="") == 401
    for header in ("localhost/x", "a@localhost", "localhost#.example", "[", ""):
        assert host_name(header) == ""


def test_a_backup_of_a_running_station_is_a_data_folder(web, tmp_path):
    panel = web.post("/api/v1/panels", content=png(dot(plate(640, 640), 200, 300, 11))).json()
    (later := web.data_dir / "evidence" / "0" / "999").mkdir()
    command = [AOI, "backup", tmp_path / "aoi-data", "--data-dir", web.data_dir]
    with closing(Database(web.data_dir / "panels.sqlite")) as live:
        live.begin(record("ERROR"))
        with live.writing() as connection:  # A verdict is half written meanwhile.
            connection.exec_driver_sql("DELETE FROM panels")
            done = subprocess.run(command, capture_output=True, text=True)
            connection.rollback()
        everything = live.search(Search(limit=1000)).model_dump(mode="json")
    assert f"Copied {panel['id']} panels" in done.stdout
    assert "already exists" in subprocess.run(command, capture_output=True, text=True).stderr
    assert not (tmp_path / "aoi-data" / later.relative_to(web.data_dir)).exists()
    with serving(tmp_path, {}) as (restored, pid):
        assert restored.headers["Authorization"] == web.headers["Authorization"]
        assert restored.get("/api/v1/panels?limit=1000").json() == everything
        crop = f"/api/v1/panels/{panel['id']}/defects/0/crop"
        assert restored.get(crop).content == web.get(crop).raise_for_status().content
        with restored.stream("GET", "/api/v1/events") as stream:
            os.kill(pid, signal.SIGTERM)
            assert stream.read().startswith(b"retry")  # It ends in order, and is not cut off.


def test_the_station_keeps_to_its_openapi_document(web, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{web.base_url}openapi.json"]
    command += ["--header", f"Authorization: {web.headers['Authorization']}"]
    command += ["--header", "Host: aoi.example"]  # So that reads need the token too.
    command += ["--seed=1", "--max-examples=10", "--phases=coverage,fuzzing", "--no-color"]
    command += ["--exclude-path=/api/v1/events"]  # It never ends.
    # A recipe's name and the length of a range can be wrong in ways that no schema can say.
    command += ["--checks=all", "--exclude-checks=positive_data_acceptance"]
    command += ["--exclude-checks=allow_header_conformance"]  # FastAPI names one route's methods.
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env={})
    assert done.returncode == 0, done.stdout + done.stderr
