"""A station that is killed, stopped, starved of disk, and watched as systemd watches it."""

import logging
import os
import shutil
import signal
import socket
import sys
import threading
from types import SimpleNamespace

import pytest

from benchmarks.connections import addresses
from benchmarks.durability import ordeal
from benchmarks.processes import usage
from benchmarks.rig import LINE, PATIENCE_S, PLATE, Rig
from service import systemd
from service.config import Config
from service.line import loop
from service.line.handshake import Announcement
from service.plc.registers import Error, Status
from service.station import Station
from tests.service.sample_panels import eventually
from tests.service.test_mqtt import MOSQUITTO

needs_broker = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


@pytest.fixture
def notices(monkeypatch):
    """What systemd would hear, line by line."""
    heard, name = [], f"aoi-test-{os.getpid()}-{id(monkeypatch)}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    monkeypatch.setenv("WATCHDOG_USEC", "200000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind(f"\0{name}")

        def listen():
            while message := channel.recv(4096):
                heard.extend(message.decode().splitlines())

        (listener := threading.Thread(target=listen)).start()
        yield heard
        channel.sendto(b"", f"\0{name}")
        listener.join()


def test_the_part_in_flight_is_error_after_a_kill_and_after_a_stop(tmp_path, notices):
    crawling = LINE.model_dump(exclude_none=True) | {"line_rate_hz": 10}
    with Rig(tmp_path, camera=crawling, budget_s=600, plc={"heartbeat_s": 1}) as rig:
        killed = rig.trigger("killed")
        (source,) = rig.sources()
        os.kill(source, signal.SIGSTOP)  # As if it hung in a vendor's library.
        rig.stop(signal.SIGKILL)
        eventually(lambda: not usage(source).memory_mb)
        notices.clear()
        rig.start()
        answer = rig.result(killed)
        assert (answer.verdict, answer.error) == ("ERROR", Error.INTERRUPTED)
        assert rig.wrongs() == []

        eventually(lambda: Status.PLC_LOST in rig.plc.look().status)
        assert Status.READY not in rig.plc.look().status
        assert "heartbeat" in rig.web.get("/api/v1/station").json()["alarms"][0]

        rig.process.send_signal(signal.SIGHUP)
        eventually(lambda: notices.count("READY=1") == 2 and "WATCHDOG=1" in notices)
        stopped = rig.trigger("stopped")
        rig.process.terminate()
        view = rig.plc.wait(lambda view: Status.RESULT_VALID in view.status)
        assert (view.answer.sequence, view.answer.error) == (stopped.sequence, Error.INTERRUPTED)
        assert Status.READY not in view.status
        assert rig.process.wait(PATIENCE_S) == 0
    states = [notice for notice in notices if notice.endswith("=1") and notice != "WATCHDOG=1"]
    assert states == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"]
    assert "STATUS=Ready, recipe small" in notices


def test_the_watchdog_gets_no_ping_while_the_workers_hang(tmp_path, notices, monkeypatch):
    (recipe := tmp_path / "r.toml").write_text(
        "[roi]\n" + "".join(f"{key} = {value}\n" for key, value in PLATE)
    )
    keys = {"recipe": str(recipe), "data_dir": tmp_path, "ring_rows": 8192}
    mended = threading.Event()
    with (
        Station(Config(camera=LINE, budget_s=1, **keys)) as station,
        systemd.Supervision(station, lambda: True, lambda: False),
    ):
        try:
            eventually(lambda: "WATCHDOG=1" in notices)
            for _ in range(station.inspector.threads):
                station.inspector._workers.submit(0, mended.wait)
            faults = []
            while "deadline" not in faults:  # On a busy machine, the rows may be late first.
                eventually(lambda: station.handshake.ready)
                panel = station.handshake.announce(Announcement("A")).verdict.result(PATIENCE_S)
                assert panel.verdict == "ERROR"
                faults = [fault.code for fault in panel.faults]
            monkeypatch.setattr(loop, "STUCK_AFTER_S", 0.3)
            eventually(lambda: notices[-1].startswith("STATUS=Not ready: the station loop"))
            pings = notices.count("WATCHDOG=1")
            assert not mended.wait(0.3)
            assert notices.count("WATCHDOG=1") == pings
        finally:
            mended.set()
        eventually(lambda: notices.count("WATCHDOG=1") > pings)


def test_each_line_for_the_journal_has_its_priority(tmp_path, monkeypatch):
    with (tmp_path / "journal").open("w+") as journal:
        handler, file = logging.StreamHandler(journal), os.fstat(journal.fileno())
        monkeypatch.setattr(logging.getLogger(), "handlers", [handler])
        monkeypatch.setattr(systemd, "sys", SimpleNamespace(stderr=journal))
        monkeypatch.setenv("JOURNAL_STREAM", f"{file.st_dev}:{file.st_ino}")
        assert not systemd.is_journal(sys.__stdout__)
        systemd.log_to_journal()
        logging.error("one\n<0>two")
    assert (tmp_path / "journal").read_text() == "<3>one\n<3><0>two\n"


@needs_broker
def test_verdicts_survive_a_kill_a_full_disk_and_an_outage_and_reach_the_broker(tmp_path):
    wrongs, restarts_s, panels = ordeal(tmp_path, kills=1, seed=1)
    assert (wrongs, len(restarts_s)) == ([], 1)
    assert panels >= 5


@needs_broker
@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_station_uses_only_the_addresses_that_its_configuration_names(tmp_path):
    used, named = addresses(tmp_path)
    assert used == named
