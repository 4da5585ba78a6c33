"""Reviews, their data set, the heat map and recipes, of a real `aoi serve`."""

import io
import re
import sqlite3
import zipfile
from contextlib import closing

import pytest

from benchmarks.serving import serving
from service.recipes import load_recipe
from service.store.database import Database
from tests.scenery import dot, plate
from tests.service.sample_panels import PANEL, record
from tests.service.test_serve import png


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quality")
    (folder / "aoi-data").mkdir()
    with closing(Database(folder / "aoi-data" / "panels.sqlite")) as database:
        database.add(record("NG", kinds=["line", "line"], part_id="A"))
        database.add(record("NG", kinds=["line"], part_id="A"))
        database.add(record("NG", kinds=["line"], faults=PANEL.faults))
        database.add(record("NG", kinds=["line"], origin="golden"))
        database.add(record("ERROR"))
        database.add(record("REVIEW", anomalies=PANEL.anomalies))
        for _ in range(200):
            database.add(record("OK"))
    with serving(folder, {}) as (client, _):
        client.database = folder / "aoi-data" / "panels.sqlite"
        client.document = client.get("/openapi.json").json()
        client.base_url = client.base_url.join("api/v1/")
        yield client


def decide(web, panel_id, verdict, **given):
    body = {"verdict": verdict, "author": "A"} | given
    return web.post(f"panels/{panel_id}/decisions", json=body)


def queued(web, verdict):
    return [item["id"] for item in web.get(f"review-queue?verdict={verdict}").json()["items"]]


def test_no_change_succeeds_without_the_token(web):
    paths = web.document["paths"]
    changes = [(method, path) for path in paths for method in paths[path] if method != "get"]
    assert len(changes) >= 9
    for method, path in changes:
        address = re.sub("{.*?}", "1", path.removeprefix("/api/v1/"))
        for header in ("", "Bearer wrong"):
            answer = web.request(method, address, json={}, headers={"Authorization": header})
            assert answer.status_code == 401, (method, path)


def test_an_override_stands_beside_the_verdict_and_nothing_replaces_it(web):
    before = web.get("panels/1").json(), web.get("yield?by=lot").json()
    assert (queued(web, "NG")[-3:], queued(web, "REVIEW")) == ([3, 2, 1], [6])
    assert 3 <= len(queued(web, "OK")) <= 5
    assert "give a reason" in decide(web, 1, "OK", reason=" ").json()["detail"]
    assert "not fully inspected" in decide(web, 3, "OK", reason="fine").json()["detail"]
    assert "golden plate" in decide(web, 4, "OK", reason="fine").json()["detail"]
    decide(web, 1, "OK", reason="wiped")
    decisions = decide(web, 1, "NG", author="B").json()["decisions"]
    said = [(each["verdict"], each["author"], each["reason"]) for each in decisions]
    assert said == [("OK", "A", "wiped"), ("NG", "B", "")]
    assert queued(web, "NG")[-2:] == [3, 2]
    assert [item["decision"] for item in web.get("summaries?part_id=A").json()["items"]] == [
        None,
        "NG",
    ]
    assert (web.get("panels/1").json(), web.get("yield?by=lot").json()) == before
    with closing(sqlite3.connect(web.database)) as connection:
        for change in ("DELETE FROM decisions", "UPDATE decisions SET author = 'C'"):
            with pytest.raises(sqlite3.IntegrityError, match="only ever added"):
                connection.execute(change)


def test_the_heat_map_places_first_attempts_on_the_plate(web):
    # In a region of 99 x 9 px, with 24 x 32 cells, the centres are (15.5, 4) and (2, 3).
    assert web.get("heat-map").json()["cells"] == [
        {"column": 0, "row": 10, "found": 1, "panels": 1},
        {"column": 3, "row": 14, "found": 3, "panels": 2},
    ]
    assert len(web.get("heat-map?kind=streak").json()["cells"]) == 1
    assert web.get("heat-map?recipe=another").json()["cells"] == []


def test_reviewed_crops_are_a_data_set_that_training_reads(web, tmp_path):
    from training.data.catalog import read_catalog

    pixels = plate(640, 640)
    for x, y in ((100, 100), (300, 200), (500, 300), (100, 400), (125, 420), (500, 550)):
        dot(pixels, x, y, 11)
    panel = web.post("panels?lot=../批次", content=png(pixels)).json()
    assert len(panel["defects"]) == 6
    # The fourth's crop shows the fifth, which nobody has marked.
    for defect, label in ((0, "false"), (0, "real"), (1, "false"), (2, "dust"), (3, "real")):
        mark = {"defect": defect, "label": label, "author": "A"}
        web.post(f"panels/{panel['id']}/marks", json=mark).raise_for_status()
    assert web.post(f"panels/{panel['id']}/marks", json=mark | {"defect": 6}).status_code == 400
    web.post("panels/2/marks", json=mark | {"defect": 0}).raise_for_status()  # It has no picture.
    zipfile.ZipFile(io.BytesIO(web.get("export/reviewed.zip").content)).extractall(tmp_path)
    catalog = read_catalog(tmp_path)
    assert (set(catalog.classes), catalog.caution()) == ({"point", "dust"}, None)
    samples = sorted(catalog.evaluation, key=lambda sample: sample.name)
    kinds = [[catalog.classes[mark.kind] for mark in sample.marks] for sample in samples]
    assert kinds == [["point"], [], ["dust"]]
    (real,), bright = samples[0].marks, samples[0].scene(1).pixels > 200
    (left, right), (top, bottom) = real.x, real.y
    assert bright[top : bottom + 1, left : right + 1].sum() == bright.sum() > 0


def test_a_version_downloads_as_the_file_that_it_is(web, tmp_path):
    zone = {"name": '"区"\n', "box_mm": [0, 0, 9, 9], "min_spacing_mm": 2}
    recipe = load_recipe("lgp-17-graded").model_dump(mode="json") | {"zones": [zone]}
    edit = {"recipe": recipe, "replaces": 1, "author": "A"}
    saved = web.post("recipes/versions", json=edit).json()
    assert web.post("recipes/versions", json=edit).status_code == 409
    (tmp_path / "r.toml").write_bytes(web.get("recipes/file?name=lgp-17-graded&version=2").content)
    assert load_recipe(str(tmp_path / "r.toml")).sha256 == saved["sha256"]


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"[" * 9000, 400), (b" " * (2 << 20), 413), (b'{"name": "\\ud800"}', 400), (b"[1e999]", 422)],
    ids=range(4),
)
def test_a_body_that_is_no_recipe_is_refused(web, body, status):
    headers = {"Content-Type": "application/json"}
    assert web.post("recipes/replay", content=body, headers=headers).status_code == status


def test_a_station_with_no_camera_has_no_path_to_clear(web):
    assert web.post("path-clear").status_code == 409
