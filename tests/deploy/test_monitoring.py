"""A real Prometheus, with the shipped configuration, scrapes a running station."""

import json
import math
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

from benchmarks.serving import serving
from service.plc.settings import PlcSettings
from service.plc.simulator import SimulatedPlc

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy" / "prometheus"
ALERTS = (PROMETHEUS / "alerts.yml").read_text()
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/throughput.json").read_text())
PLATE = {"left": 200, "top": 400, "width": 640, "height": 640}
NAME = "line-7"
PLC = {"host": "127.0.0.1", "port": 0, "peers": ["127.0.0.1"]}

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="Prometheus is not installed",
)


def eventually(read):
    give_up_s = time.monotonic() + 90
    while not (found := read()) and time.monotonic() < give_up_s:
        time.sleep(0.2)
    return found


def promtool(*words, **options):
    done = subprocess.run(["promtool", *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def healthcheck(port):
    command = [sys.executable, ROOT / "deploy/docker/healthcheck.py", str(port)]
    return subprocess.run(command, capture_output=True).returncode


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    """A simulated PLC feeds it plates. Its broker never answers."""
    folder = tmp_path_factory.mktemp("station")
    (folder / "small.toml").write_text("[roi]\n" + "\n".join(f"{k}={v}" for k, v in PLATE.items()))
    camera = {"kind": "simulated", "seed": 3, "columns": 1040, "rows": 1440, "plate": PLATE}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings = {
            "name": NAME,
            # Loopback, but not spelt so: the station asks for the token as it does on a network.
            "host": "127.1",
            "recipe": "small.toml",
            "camera": camera | {"triggered": True, "bad_share": 0.5},
            "plc": PLC,
            "mqtt": {"host": "127.0.0.1", "port": deaf.getsockname()[1]},
        }
        with serving(folder, settings) as (web, _):
            web.folder = folder / "aoi-data"
            web.plc_port = re.search(r"PLC link: \S+:(\d+)", (folder / "log").read_text())[1]
            yield web


@pytest.fixture(scope="module")
def prometheus(station, tmp_path_factory):
    folder = shutil.copytree(PROMETHEUS, tmp_path_factory.mktemp("prometheus"), dirs_exist_ok=True)
    (folder / "station").symlink_to(station.folder)
    config, log = folder / "prometheus.yml", folder / "log"
    text = config.read_text().replace("station:8470", f"127.0.0.1:{station.base_url.port}")
    config.write_text(re.sub(r"interval: \w+", "interval: 1s", text))
    command = ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={folder}/data"]
    command += ["--web.listen-address=127.0.0.1:0"]
    with log.open("w") as out, subprocess.Popen(command, stderr=out) as process:
        try:
            eventually(lambda: "Server is ready" in log.read_text() or process.poll())
            (address,) = re.findall(r'"Listening on".* address=(\S+)', log.read_text())
            with httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False) as client:
                yield lambda path, **query: client.get(path, params=query, timeout=60).json()
        finally:
            process.kill()


def series(prometheus, query):
    answer = prometheus("query", query=query)
    assert answer["status"] == "success", (query, answer)
    return [s for s in answer["data"]["result"] if not math.isnan(float(s["value"][1]))]


def dashboard_queries(stations):
    variables = {"$station": stations, "$__rate_interval": "10m", "$__range": "1h"}
    return [
        re.sub(r"\$\w+", lambda name: variables[name[0]], query["expr"])
        for panel in DASHBOARD["panels"]
        for query in panel.get("targets", ())
    ]


@needs_prometheus
def test_every_dashboard_query_gives_a_number_for_the_chosen_station_alone(station, prometheus):
    assert station.get("/metrics", headers={"Authorization": ""}).status_code == 401
    assert eventually(lambda: series(prometheus, "aoi_ready"))
    with closing(SimulatedPlc(PlcSettings(**PLC | {"port": station.plc_port}), 60)) as plc:
        verdicts = [plc.inspect(plc.request(f"P{number}")).verdict for number in range(4)]
    assert set(verdicts) == {"OK", "NG"}
    assert eventually(lambda: series(prometheus, "sum(aoi_panels_total) == 4"))
    queries = dashboard_queries(f"({NAME}|other)")
    eventually(lambda: all(series(prometheus, query) for query in queries))
    for query in queries:
        assert {s["metric"]["station"] for s in series(prometheus, query)} == {NAME}, query
    assert not [query for query in dashboard_queries("other") if series(prometheus, query)]

    chooser = DASHBOARD["templating"]["list"][-1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", chooser).groups()
    assert prometheus(f"label/{label}/values", **{"match[]": metric})["data"] == [NAME]


@needs_prometheus
def test_the_alerts_watch_what_the_station_exports(prometheus):
    firing = f'ALERTS{{alertname="AoiSimulatedCamera", alertstate="firing", station="{NAME}"}}'
    assert eventually(lambda: series(prometheus, firing))
    assert series(prometheus, 'up{job=~"linescan-aoi.*"} == 1')
    exported = prometheus("label/__name__/values")["data"]
    assert set(re.findall(r"(?<!:)\b(?:aoi|process)_\w+", ALERTS)) <= set(exported)


@needs_prometheus
def test_the_metrics_are_clean(station):
    promtool("check", "metrics", input=station.get("/metrics").text)


@needs_prometheus
def test_the_alerts_pass_their_tests():
    promtool("test", "rules", "alerts_test.yml", cwd=PROMETHEUS)


def test_each_alert_has_a_test_and_a_runbook_entry():
    names = re.findall(r"- alert: (\w+)", ALERTS)
    tests = (PROMETHEUS / "alerts_test.yml").read_text()
    assert re.findall(r"- alertname: (\w+)", tests) == names
    assert re.findall(r"^### (\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE) == names
    assert re.findall(r"runbook.md#(\w+)", ALERTS) == [name.lower() for name in names]


def test_the_docs_list_every_metric(station):
    exported = set(re.findall(r"^# TYPE (aoi_\w+)", station.get("/metrics").text, re.MULTILINE))
    assert set(re.findall(r"`(aoi_\w+)", (ROOT / "docs/operations.md").read_text())) == exported


def test_the_images_health_check_follows_readiness(station):
    class NotReady(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    assert healthcheck(station.base_url.port) == 0
    with HTTPServer(("127.0.0.1", 0), NotReady) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert healthcheck(server.server_port) == 1
