"""The commands that lead from a boxed camera to a first verdict."""

import json
import os
import tomllib
from pathlib import Path

import genicam
import numpy as np
import pytest
import tomli_w
from PIL import Image

from camera.simulator.plates import SimulatedFrame
from engines.model import load_model
from inspection.geometry import Box
from service.cli import main

VIKY = Path(genicam.__file__).with_name("viky.cti")


@pytest.fixture
def aoi(monkeypatch, capsys, tmp_path):
    """Runs a command line in the test's folder. Gives its output, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        monkeypatch.setattr("sys.argv", ["aoi", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed
        return printed.out + printed.err * bool(status)

    return run


def write_station(camera, **keys):
    table = camera.model_dump(mode="json", exclude_none=True)
    Path("station.toml").write_text(tomli_w.dumps(keys | {"ring_rows": 8192, "camera": table}))


def test_cameras_lists_the_installed_producers_cameras_and_one_cameras_features(aoi, monkeypatch):
    monkeypatch.delenv("GENICAM_GENTL64_PATH", raising=False)
    assert "give the vendor's with --cti" in aoi("cameras", status=2)
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(VIKY.parent))
    listed = [json.loads(line) for line in aoi("cameras --json").splitlines()]
    assert [(each["model"], each["serial"]) for each in listed] == [("Viky", n) for n in "012"]
    features = " ".join(aoi("cameras --features --device VikyTL_DEV_blue").split())
    assert "camera PixelFormat RGBa8 one of RGBa8, Mono8" in features
    assert "device DeviceID VikyTL_DEV_blue nothing now" in features


def test_grab_takes_rows_from_a_camera_that_starts_in_colour(aoi):
    Path("viky.cti").symlink_to(VIKY)
    aoi("grab --cti viky.cti --rows 450 --out ball.tif --set Width=240")
    with Image.open("ball.tif") as image:
        assert (image.size, image.mode, len(image.getcolors()) > 1) == ((240, 450), "L", True)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("buffers were lost between frame IDs 1 and 3", "--out a.png --set Height=10"),
        ("50 of 100 rows came, and then none for 0.1 s", "--out a.png --timeout 0.1"),
        ("--out must end in one of", "--out a.jpg"),
        ("features.0.module: Input should be", "--out a.png --set lens.Width=1"),
    ],
)
def test_a_grab_that_fails_says_why_and_writes_nothing(aoi, replay, words, options):
    replay.scan(replay.load(np.zeros((50, 16384), np.uint8)), "gap", 1)
    assert words in aoi(f"grab --cti replay.cti --rows 100 {options}", status=2)
    assert list(Path().glob("a.*")) == []


def test_the_way_from_a_boxed_camera_to_a_first_verdict(aoi, replay):
    response = 1 - 0.3 * np.linspace(-1, 1, 1040) ** 2

    def grab(name, light, options=""):
        replay.scan(replay.load(np.rint(3 + light * response).astype(np.uint8)))
        aoi(f"grab --config station.toml --rows {len(light)} --out {name} {options}")
        return np.asarray(Image.open(name))

    features, keys = {"TriggerSource": "Software"}, {"framing": "software"}
    write_station(replay.settings(1040, 1040, features, flat_field="flat.json", **keys))
    grab("dark.tif", np.zeros((64, 1040)), "--raw")
    grab("white.tif", np.full((64, 1040), 200), "--raw")
    aoi("calibrate flat-field --dark dark.tif --white white.tif --out flat.json")
    assert np.ptp(grab("grey.tif", np.full((64, 1040), 100))) <= 2

    grab("target.tif", np.pad(np.full((400, 800), 150), 120))
    scale = tomllib.loads(aoi("calibrate scale target.tif --across-mm 16 --along-mm 10"))
    assert scale["mm_per_px"] == pytest.approx({"across": 0.02, "along": 0.025}, rel=1e-3)

    grab("good.tif", SimulatedFrame(1, 0, (1040, 1040), Box(200, 240, 840, 880)).pixels())
    draft = "recipe draft good.tif --out mine.toml --mm-per-px 0.02 0.025"
    aoi(draft)
    recipe = tomllib.loads(Path("mine.toml").read_text())
    roi = {"left": 168, "top": 208, "width": 704, "height": 704}  # The plate, and 32 px of room.
    assert recipe["roi"] == pytest.approx(roi, abs=2)
    assert recipe["mm_per_px"] == {"across": 0.02, "along": 0.025}
    assert recipe["model"] == load_model().sha256[:12]
    assert "never replaces a recipe" in aoi(draft, status=2)
    assert "absent.tif: the file" in aoi("recipe draft absent.tif --out b.toml", status=2)
    assert json.loads(aoi("inspect good.tif --recipe mine.toml --json"))["verdict"] == "OK"

    write_station(replay.settings(1040, 1040, simulated=False), recipe="mine.toml")
    report = " ".join(aoi("doctor --config station.toml").split())
    assert "ok camera 1040 columns, started" in report
    assert "gave the model's known answer" in report
    assert "has seen only simulated plates To mend it: train" in report


def test_the_doctor_names_each_broken_part_and_how_to_mend_it(aoi, replay):
    assert "FAIL  configuration" in aoi("doctor --config absent.toml", status=2)
    Path("data").mkdir()
    Path("data/panels.sqlite").touch()
    os.utime("data/panels.sqlite", (2**33, 2**33))
    camera = replay.settings(64, 64, {"Gain": 2})
    write_station(camera, recipe="whole-image", model="absent", data_dir="data")
    report = aoi("doctor --config station.toml", status=2).splitlines()
    failed = {line[6:19].strip(): index for index, line in enumerate(report) if "FAIL" in line}
    assert list(failed) == ["model", "back end", "proof", "camera", "clock"]
    assert "no feature Gain" in report[failed["camera"]]
    assert all("To mend it: " in report[index + 1] for index in failed.values())

    Path("station.toml").write_text('model = "absent"\ndata_dir = "station.toml/data"')
    assert "FAIL  disk" in aoi("doctor --config station.toml", status=2)
