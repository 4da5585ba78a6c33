"""A real `aoi serve` on the triggered simulated line, through its Modbus port."""

import random
import re
import shutil
import signal
import socket
import subprocess
import tomllib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks import bad_clients
from benchmarks.bad_clients import READ_STATUS
from benchmarks.command import AOI
from benchmarks.handshake import FAULTS, run_parts
from benchmarks.rig import PATIENCE_S, Rig, is_bad
from benchmarks.scraping import value
from service.cli import app
from service.config import Config
from service.plc.registers import CONTROL, RECIPE, Control, Error, Status
from tests.fuzzing import EFFORT, rounds
from tests.service.sample_panels import eventually

DOC = (Path(__file__).parents[3] / "docs" / "plc.md").read_text()
GOOD, BAD = (next(f"P{n}" for n in range(99) if is_bad(f"P{n}") == bad) for bad in (False, True))
ROI = "roi = { left = 200, top = 400, width = 640, height = 640 }\n"
FLAGS = Status.MISSED_TRIGGER | Status.OVERRUN


def first_block(language):
    return re.findall(rf"```{language}\n(.*?)```", DOC, re.DOTALL)[0]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder, documented = tmp_path_factory.mktemp("plc"), tomllib.loads(first_block("toml"))
    assert Config(**documented).triggers_camera
    (folder / "other.toml").write_text(ROI)
    numbers = {"1": "small.toml", "2": "other.toml"}
    with Rig(folder, plc=documented["plc"], recipe_numbers=numbers, budget_s=PATIENCE_S) as rig:
        rig.at_first = rig.plc.look()
        rig.plc.write(CONTROL, [Control.TRIGGER])
        rig.after_an_old_trigger = rig.plc.look()
        yield rig


@pytest.fixture
def rig(running):
    running.plc.write(CONTROL, [Control.CLEAR_FLAGS | Control.RESULT_ACK])
    running.plc.write(CONTROL, [0])
    return running


def record(rig, answer):
    return rig.web.get(f"/api/v1/panels/{answer.panel_id}").json()


def test_a_new_station_shows_no_result_and_ignores_a_trigger_that_was_left_high(rig):
    assert rig.at_first.status == Status.PLC_LOST | Status.SIMULATED
    assert rig.after_an_old_trigger.status == rig.at_first.status | Status.MISSED_TRIGGER
    assert rig.at_first.answer.verdict is rig.after_an_old_trigger.answer.verdict is None
    rig.plc.wait(lambda view: view.heartbeat != rig.at_first.heartbeat)


@pytest.mark.skipif(not shutil.which("mbpoll"), reason="mbpoll is not installed")
def test_mbpoll_completes_a_handshake_by_following_the_doc(rig):
    script = first_block("sh").replace("5020", str(rig.link.port))
    ran = subprocess.run(
        ["bash", "-ec", script], capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert ran.returncode == 0, ran.stderr
    assert dict(re.findall(r"\[(\d+)\]:\s+(\S+)", ran.stdout)) == {
        "103": "2" if is_bad("A123") else "1",
        "104": "0",
        "106": "70001",
        "112": "0x4131",
        "113": "0x3233",
        "100": "257",
    }
    (panel,) = rig.web.get("/api/v1/panels?part_id=A123").json()["items"]
    assert panel["sequence"] == 70001


def test_a_rescan_by_the_plc_or_over_rest_adds_an_attempt(rig):
    part = {"part_id": "板/<b> 1", "lot": "L7"}
    answers = [rig.plc.inspect(rig.plc.request("板/<b> 1  ", 1, "L7")) for _ in range(2)]
    assert rig.plc.look().answer.verdict is None
    third = rig.web.post("/api/v1/parts", params=part).json()
    assert [answers[0].attempt, answers[1].attempt, third["attempt"]] == [1, 2, 3]
    assert {answers[0].verdict, answers[1].verdict} == {third["verdict"]} != {"ERROR"}
    assert rig.web.get("/api/v1/panels", params=part).json()["items"][0] == third
    assert rig.web.post("/api/v1/parts", params=part, headers={"Authorization": ""}).is_client_error


def test_a_result_that_was_not_taken_is_withdrawn_by_the_next_trigger(rig):
    assert rig.result(rig.trigger(GOOD), acknowledge=False).verdict == "OK"
    request = rig.plc.request(BAD, 1)
    rig.plc.trigger(request)
    view = rig.plc.look()
    assert (view.status & FLAGS, view.answer.verdict != "OK") == (Status.OVERRUN, True)
    assert rig.result(request).verdict == "NG"
    assert value(rig.web.get("/metrics").text, "aoi_result_overruns_total") >= 1


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        (lambda last: {"sequence": last}, Error.BAD_REQUEST),
        (lambda _: {"sequence": 0}, Error.BAD_REQUEST),
        (lambda _: {"part_id": b"\xff\xfe"}, Error.BAD_REQUEST),
        (lambda _: {"recipe": 9}, Error.BAD_RECIPE),
        (lambda _: {"recipe": 0}, Error.BAD_RECIPE),
    ],
)
def test_a_trigger_that_cannot_be_followed_gets_its_own_error(rig, changes, error):
    last = rig.plc.inspect(rig.plc.request(GOOD, 1))
    request = replace(rig.plc.request(GOOD, 1), **changes(last.sequence))
    answer = rig.plc.inspect(request)
    assert (answer.verdict, answer.error, answer.part_id) == ("ERROR", error, request.part_id)
    assert record(rig, answer)["verdict"] == "ERROR"
    view = rig.plc.look()
    assert (view.status & FLAGS, view.recipe) == (Status.MISSED_TRIGGER, 1)
    assert (Status.RECIPE_REFUSED in view.status) == (error == Error.BAD_RECIPE)


def test_a_panel_keeps_the_recipe_with_which_it_began(rig):
    request = rig.trigger(GOOD, recipe=1)
    rig.plc.write(RECIPE, [2])
    assert record(rig, rig.result(request))["provenance"]["recipe"] == "small"
    rig.plc.wait(lambda view: view.recipe == 2)
    assert rig.web.get("/api/v1/station").json()["line"]["recipe"] == "other"


def test_a_reload_takes_a_good_recipe_and_keeps_the_old_for_a_bad_one(rig):
    def state():
        return rig.web.get("/api/v1/station").json()

    def judged_by():
        return record(rig, rig.result(rig.trigger(GOOD, recipe=2)))["provenance"]["recipe_sha256"]

    old = judged_by()
    (rig.folder / "other.toml").write_text(ROI.replace("400", "4000"))
    rig.process.send_signal(signal.SIGHUP)
    eventually(lambda: "outside the camera's frame" in "".join(state()["alarms"]))
    assert judged_by() == old
    (rig.folder / "other.toml").write_text(ROI + "overlap_px = 20")
    rig.process.send_signal(signal.SIGHUP)
    eventually(lambda: not state()["alarms"])
    assert old != judged_by() == state()["line"]["recipe_sha256"]


def exchange(rig, frame, source="127.0.0.1"):
    """The first bytes that come back; none if the station closes the connection."""
    with socket.create_connection(("127.0.0.1", rig.link.port), PATIENCE_S, (source, 0)) as peer:
        with suppress(ConnectionError):
            peer.sendall(frame)
            return peer.recv(300)
        return b""


def test_a_peer_off_the_list_is_refused_and_logged(rig):
    assert exchange(rig, READ_STATUS)[7] == 3
    assert exchange(rig, READ_STATUS, source="127.0.0.2") == b""
    eventually(lambda: "from 127.0.0.2 was refused" in "".join(rig.printed))


@pytest.mark.parametrize(
    ("pdu", "reply"),
    [
        ("06 0067 0001", "8602"),  # The verdict is not the PLC's to write.
        ("10 0035 0002 04 0001 0001", "9002"),
        ("03 0064 002d", "8302"),
        ("05 0000 ff00", "8501"),
        ("63 0000", "e301"),
    ],
)
def test_a_request_that_the_map_does_not_allow_gets_an_exception(rig, pdu, reply):
    body = bytes.fromhex("01" + pdu)
    assert exchange(rig, bytes([0, 1, 0, 0, 0, len(body)]) + body)[7:].hex() == reply
    assert rig.plc.look().answer.verdict is None


def test_fuzzed_frames_leave_the_part_in_flight_alone(rig):
    port, request = rig.link.port, rig.trigger(GOOD)
    assert "next is answered" in bad_clients.wrong_requests(port, random.Random(1), 100 * EFFORT)
    for frames in (b"GET / HTTP/1.1", b"\0\1\0\0\xff\xff\1\3", READ_STATUS * 9999):
        assert bad_clients.modbus(port, frames) == "closed"
    assert bad_clients.cut_write(port) == "the register holds 0"
    assert rig.result(request).verdict == "OK"
    assert "Traceback" not in "".join(rig.printed)


def test_fuzzed_part_ids_come_back_as_they_were_sent(rig):
    pieces = [
        b"A",
        b" ",
        b"\0",
        b"\r\n",
        b"\x1b[2J",
        b"\xff",
        b"\xed\xa0\x80",
        "板".encode(),
        b"%s",
    ]
    for rng in rounds(4, "part IDs"):
        some = rng.sample(pieces, 3)
        part_id, lot = (b"".join(rng.choices(some, k=rng.choice([2, 64])))[:n] for n in (64, 32))
        answer = rig.plc.inspect(replace(rig.plc.request("", 1), part_id=part_id, lot=lot))
        assert answer.part_id == part_id.rstrip(b"\0")
        assert answer.error in (Error.NONE, Error.BAD_REQUEST)
        assert record(rig, answer)["verdict"] == answer.verdict
    assert "\x1b" not in "".join(rig.printed)


def test_connections_that_a_peer_forgets_never_lock_the_plc_out(rig):
    with bad_clients.connect(rig.link.port) as working:
        working.sendall(READ_STATUS)
        assert working.recv(300)[7] == 3
        assert "'served'" in bad_clients.crowd(rig.link.port, 110, b"", READ_STATUS)
        working.sendall(READ_STATUS)
        assert working.recv(300)[7] == 3


def test_a_second_station_cannot_have_the_data_folder(rig):
    (upload := rig.folder / "aoi-data" / "upload-in-progress-x").touch()
    command = [AOI, "serve", "--config", rig.config, "--port", "0"]
    second = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert (second.returncode, upload.exists()) == (2, True)
    assert "another station is using" in second.stderr


def test_the_simulated_plc_is_a_command(rig):
    ran = CliRunner().invoke(app, ["plc", "--config", str(rig.config), "--parts", "2"])
    expected = [[part, "NG" if is_bad(part) else "OK"] for part in ("SIM-PLC-1", "SIM-PLC-2")]
    assert (ran.exit_code, [line.split()[:2] for line in ran.stdout.splitlines()]) == (0, expected)


def test_after_random_faults_each_part_has_its_own_right_verdict(rig):
    rig.printed.clear()
    faults = [fault for fault in FAULTS if fault not in ("kill -9", "restart")]
    verdicts = run_parts(rig, faults, seed=1)
    assert verdicts == {part: "NG" if is_bad(part) else "OK" for part in verdicts}
    assert rig.wrongs() == []
