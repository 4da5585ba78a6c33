"""docker-compose.yml as Compose reads it, and how it fits the files beside it. No engine runs."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from functools import cache
from pathlib import Path

import pytest

from service.config import load_config

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@cache
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        asked = [*command, "config", "--help"]
        if shutil.which(command[0]) and b"--format" in subprocess.run(asked, stdout=-1).stdout:
            return command
    return pytest.skip("Docker Compose 2 or later is not installed")


@cache
def services(*options):
    command = [*compose(), "--env-file", os.devnull, *options, "config", "--format", "json"]
    environment = {key: os.environ[key] for key in ("PATH", "HOME") if key in os.environ}
    read = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (read.returncode, read.stderr) == (0, "")
    return json.loads(read.stdout)["services"]


def mounts(service):
    return {volume["target"]: volume for volume in service["volumes"]}


def stage(target):
    return re.search(rf" AS {target}\n(.*?)(?=^FROM|\Z)", DOCKERFILE, re.DOTALL | re.MULTILINE)[1]


@pytest.fixture(params=["cpu", "gpu"])
def station(request):
    (found,) = (s for s in services("--profile", request.param).values() if "build" in s)
    assert found["build"]["target"] == request.param
    return found


def test_a_profile_has_one_station_which_prometheus_can_find():
    assert set(services()) == {"station", "prometheus", "grafana"}
    on_gpu = services("--profile", "gpu")
    assert set(on_gpu) == {"station-gpu", "prometheus", "grafana"}
    assert on_gpu["station-gpu"]["networks"]["default"]["aliases"] == ["station"]


def test_ports_are_on_loopback_and_every_mounted_file_exists():
    for service in services("--profile", "*").values():
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        assert all(Path(v["source"]).exists() for v in service["volumes"] if v["type"] == "bind")


def test_grafana_has_no_account_and_opens_on_the_dashboard():
    grafana = services()["grafana"]
    settings = grafana["environment"]
    assert settings["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert settings["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
    home = Path(settings["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert Path(mounts(grafana)[str(home.parent)]["source"], home.name).exists()
    provider = Path(mounts(grafana)["/etc/grafana/provisioning/dashboards"]["source"])
    assert f"path: {home.parent}\n" in (provider / "linescan-aoi.yml").read_text()


def test_the_station_finds_its_configuration(station):
    command = json.loads(re.search(r"^CMD (.*)", stage(station["build"]["target"]), re.M)[1])
    path = Path(command[command.index("--config") + 1])
    config = load_config(Path(mounts(station)[str(path.parent)]["source"], path.name))
    assert config.host == "0.0.0.0"
    assert str(station["ports"][0]["target"]) == command[command.index("--port") + 1]


def test_prometheus_can_read_the_stations_token(station):
    prometheus = services()["prometheus"]
    token = mounts(prometheus)["/etc/prometheus/station"]
    assert token["source"] == mounts(station)["/var/lib/linescan-aoi"]["source"]
    assert token["read_only"]
    user = re.search(r"^USER (\d+)", stage(station["build"]["target"]), re.MULTILINE)[1]
    assert prometheus["user"].split(":")[0] == user != "0"


def test_the_build_context_holds_all_that_the_package_is_made_of():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]}
    needed |= {project["project"]["readme"], *project["project"]["license-files"]}
    needed |= {*re.findall(r"^COPY (deploy\S+)", DOCKERFILE, re.MULTILINE)}
    assert needed <= set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
