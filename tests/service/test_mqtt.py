"""The publisher against a real Mosquitto, on loopback."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from pydantic import ValidationError

from inspection.records import InputError
from service.mqtt import MqttSettings, Publisher
from service.store.database import Database
from tests.service.sample_panels import eventually, record

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "panels.sqlite")) as database:
        yield database


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def broker(folder, port, settings="allow_anonymous true"):
    (conf := folder / "mosquitto.conf").write_text(
        f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
        f"listener {port} 127.0.0.1\n{settings}\n"
    )
    with subprocess.Popen([MOSQUITTO, "-c", conf], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.endswith("running\n") for line in process.stderr)
            yield
        finally:
            process.terminate()


@contextmanager
def plant(port):
    """A subscriber whose session the broker keeps while it is away."""
    heard, subscribed = [], []
    client = Client(CallbackAPIVersion.VERSION2, "plant", clean_session=False)
    client.on_message = lambda _, __, m: heard.append((m.topic, json.loads(m.payload)))
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("aoi/#", qos=1)
    client.loop_start()
    try:
        eventually(lambda: subscribed)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def publisher(database, port, **settings):
    return Publisher(MqttSettings(host="127.0.0.1", port=port, **settings), "lgp-1", database)


def ids(heard):
    return list(dict.fromkeys(body["id"] for topic, body in heard if "/panels/" in topic))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_results_arrive_in_order_across_an_outage_and_a_restart(database, tmp_path, port, protocol):
    database.add(record(part_id="from before MQTT was set up"))
    with publisher(database, port, protocol=protocol) as sender:
        with broker(tmp_path, port), plant(port) as heard:
            database.add(record("NG", kinds=["point"] * 3000, part_id="板/#"))
            database.add(record(origin="upload"))
            eventually(lambda: ids(heard) == [2, 3] and not sender.backlog)
        eventually(lambda: not sender.connected)
        for _ in range(120):
            database.add(record())
        eventually(lambda: sender.problem)
        assert sender.backlog == 120
    (topic, first), second = [message for message in heard if "/panels/" in message[0]]
    assert (topic, second[0]) == ("aoi/lgp-1/panels/line", "aoi/lgp-1/panels/upload")
    assert (first["station"], first["part_id"], first["verdict"]) == ("lgp-1", "板/#", "NG")
    assert (first["defect_count"], len(first["defects"])) == (3000, 100)

    with broker(tmp_path, port), plant(port) as heard:
        with publisher(database, port, protocol=protocol) as sender:
            eventually(lambda: not sender.backlog)
            database.add(record())
        eventually(lambda: len(ids(heard)) >= 120 and heard[-1][1].get("online") is False)
    assert [number for number in ids(heard) if number > 3][:120] == list(range(4, 124))


def test_a_killed_station_is_announced_by_its_will_and_loses_nothing(database, tmp_path, port):
    script = f"""
import time, pathlib, service.mqtt as mqtt, service.store.database as store
database = store.Database(pathlib.Path({str(tmp_path / "panels.sqlite")!r}))
with mqtt.Publisher(mqtt.MqttSettings(host="127.0.0.1", port={port}), "lgp-1", database):
    time.sleep(600)"""
    publisher(database, port)
    for _ in range(150):
        database.add(record())
    with broker(tmp_path, port), plant(port) as heard:
        with subprocess.Popen([sys.executable, "-c", script]) as station:
            try:
                eventually(lambda: ids(heard))
            finally:
                station.kill()
        offline = "aoi/lgp-1/status", {"station": "lgp-1", "online": False}
        eventually(lambda: heard[-1] == offline)
        with publisher(database, port):
            eventually(lambda: ids(heard) == list(range(1, 151)))


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_and_a_password_and_a_refused_result_stays_in_the_outbox(database, tmp_path, port):
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=b"
    certify += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    for command in (certify, "mosquitto_passwd -c -b users aoi sécret"):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "right").write_bytes("\ufeffsécret\r\n".encode())
    (tmp_path / "wrong").write_text("guess")
    (tmp_path / "acl").write_text("user aoi\ntopic write aoi/#\ntopic write other/+/status\n")
    files = {"certfile": "cert", "keyfile": "key", "password_file": "users", "acl_file": "acl"}
    files["cafile"] = "cert"
    conf = "".join(f"{key} {tmp_path / name}\n" for key, name in files.items())
    good = {"tls": True, "username": "aoi", "password_file": tmp_path / "right"}
    good |= {f"{name}_file": tmp_path / name for name in ("cert", "key")}
    good["ca_file"] = tmp_path / "cert"
    publisher(database, port)
    database.add(record())
    with broker(tmp_path, port, conf + "require_certificate true"):
        for change, cause in [
            ({"ca_file": None}, "certificate verify failed"),
            ({"password_file": tmp_path / "wrong"}, "refused the connection"),
            ({"topic_prefix": "other"}, "refused other/lgp-1/panels/line"),
        ]:
            with publisher(database, port, **good | change) as sender:
                eventually(lambda: sender.problem)
                assert cause in sender.problem
            assert sender.backlog == 1
        with publisher(database, port, **good) as sender:
            eventually(lambda: not sender.backlog)


def test_a_stations_name_is_one_level_of_a_topic(database, tmp_path, port):
    settings = MqttSettings(host="127.0.0.1", port=port)
    with broker(tmp_path, port), plant(port) as heard, Publisher(settings, "线/#1+", database):
        eventually(lambda: heard)
    assert heard[0] == ("aoi/线%2F%231%2B/status", {"station": "线/#1+", "online": True})


def test_settings_that_cannot_work_are_refused_at_the_start(database, tmp_path, port):
    for wrong in ({"topic_prefix": "a/#"}, {"ca_file": "ca"}, {"password_file": "secret"}):
        with pytest.raises(ValidationError):
            publisher(database, port, **wrong)
    for wrong in ({"username": "a", "password_file": "gone"}, {"tls": True, "ca_file": "gone"}):
        with pytest.raises(InputError, match="gone"):
            publisher(database, port, **wrong)
