"""The systemd unit, as systemd reads it. benchmarks/systemd.py runs it."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.command import AOI
from inspection.records import InputError
from service.config import load_config

DEPLOY = Path(__file__).parents[2] / "deploy"
UNIT = DEPLOY / "systemd" / "linescan-aoi.service"

needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="systemd is not installed"
)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def setting(key):
    return re.findall(rf"^{key}=(.*)", UNIT.read_text(), re.MULTILINE)[-1]


@needs_systemd
def test_systemd_understands_every_line(tmp_path):
    (unit := tmp_path / UNIT.name).write_text(
        UNIT.read_text().replace("/opt/linescan-aoi/bin/aoi", str(AOI))
    )
    verified = run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert (verified.returncode, verified.stderr) == (0, "")


@needs_systemd
def test_the_exposure_is_low():
    rated = run("systemd-analyze", "security", "--offline=true", "--threshold=25", UNIT)
    assert rated.returncode == 0, rated.stdout


@pytest.mark.skipif(not shutil.which("systemd-sysusers"), reason="systemd is not installed")
def test_the_units_user_is_made_and_may_open_devices(tmp_path):
    users = UNIT.with_suffix(".sysusers").read_text()
    made = run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", "-", input=users)
    assert made.returncode == 0
    assert re.findall(r"Creating user '?([\w-]+)", made.stderr) == [setting("User")]
    assert {"plugdev", "video"} <= set(re.findall(r"Creating group '?([\w-]+)", made.stderr))


def test_the_units_command_refuses_to_start_without_a_configuration(tmp_path):
    words = [f"{tmp_path}{w}" if w.startswith("/") else w for w in setting("ExecStart").split()]
    refused = run(AOI, *words[1:], "--port", "0")
    assert refused.returncode == 2
    assert "station.toml" in refused.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["", "[camera]", "[camera]\ncolumns = 16384\nrows = 25000"])
def test_a_configuration_that_names_no_kind_of_camera_is_refused(tmp_path, text):
    (path := tmp_path / "station.toml").write_text(text)
    with pytest.raises(InputError, match=r"kind|empty"):
        load_config(path)


def test_the_example_has_a_real_camera(tmp_path):
    (cti := tmp_path / "producer.cti").touch()
    text = (DEPLOY / "station.example.toml").read_text()
    (path := tmp_path / "station.toml").write_text(text.replace("/opt/vendor/lib/", f"{tmp_path}/"))
    camera = load_config(path).camera
    assert (camera.cti, camera.simulated) == (cti, False)
