"""Bad input must get a quick, clear refusal, while a line runs on and gives right verdicts.

    python -m benchmarks.bad_input [PATTERN]    # Only the cases whose names match.

For a command, the seconds are processor time and the memory is its peak. For the station, they are
the time to the refusal and the growth of its resident memory.
"""

import io
import multiprocessing
import random
import re
import resource
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from itertools import count, repeat
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from benchmarks import bad_clients as clients
from benchmarks import bad_files as files
from benchmarks.bad_clients import READ_STATUS, chunks, head, persist
from benchmarks.rig import Rig, is_bad
from engines.model import BUNDLED
from inspection.geometry import Box
from inspection.recipes import Recipe, Thresholds
from inspection.results import Coverage, Defect
from inspection.rules import judge
from service.cli import main as aoi
from service.web.connections import HEAD_S, STALL_S

QUICK_S, COMMAND_MB, GROWTH_MB = 5, 1000, 200
_KILLED_AT_S, _KILLED_AT_BYTES = 20, 4 << 30
_CHUNKED = "Transfer-Encoding: chunked"

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    ["benchmarks.rig", "service.cli", "service.station", "training.data.census"]
)


class Outcome(NamedTuple):
    refusal: str
    seconds: float
    mb: float


class Case(NamedTuple):
    name: str
    run: Callable[[], Outcome]
    wanted: str
    most_mb: float
    most_s: float = QUICK_S

    def passes(self) -> bool:
        try:
            refusal, seconds, mb = self.run()
        except Exception as error:
            refusal, seconds, mb = f"Traceback: {error!r}", 0, 0
        found = None if "Traceback" in refusal else re.search(self.wanted, refusal)
        passed = bool(found and seconds <= self.most_s and mb <= self.most_mb)
        line = refusal[refusal.rfind("\n", 0, found.start()) + 1 :] if found else refusal[-150:]
        said = line.partition("\n")[0][:150] if found else line
        verdict = "ok    " if passed else "FAILED"
        print(f"{verdict} {seconds:5.1f} s {mb:4.0f} MB  {self.name}: {said}", flush=True)
        return passed


def capped(work: Callable[[], object]) -> Outcome:
    """In a process of its own, which has already imported the product."""
    ours, theirs = _forks.Pipe()
    (process := _forks.Process(target=_report, args=(work, theirs))).start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(clients.PATIENCE_S) else Outcome("it hangs", 0, 0)
    except EOFError:
        return Outcome("it was killed at its cap", _KILLED_AT_S, 0)
    finally:
        process.kill()
        process.join()


def _report(work: Callable[[], object], pipe: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (_KILLED_AT_S,) * 2)
    resource.setrlimit(resource.RLIMIT_DATA, (_KILLED_AT_BYTES,) * 2)
    with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
        work()
    pipe.send(Outcome(printed.getvalue(), time.process_time(), _mb("self", "VmHWM")))


def _mb(process: object, name: str) -> float:
    return int(Path(f"/proc/{process}/status").read_text().split(f"{name}:")[1].split()[0]) / 977


def _refused_command(*arguments: object) -> None:
    sys.argv = ["aoi", *map(str, arguments)]
    try:
        aoi()
    except SystemExit as exit:
        if not exit.code:
            print("Traceback: the command succeeded")


def _judge_many_zones() -> None:
    """Every limit at once, on a filthy plate. One corner has 16 zones on it, and a wide spacing."""
    table = {"ignore_up_to": {"length_mm": 0.01}}
    table |= {"bands": [{"length_mm": 0.02 + n / 100, "allowed": 9999} for n in range(32)]}
    corners = [(16 * x, 16 * y) for x in range(16) for y in range(16)]
    zones = [{"box_mm": (x, y, x + 16, y + 16)} for x, y in corners[16:]]
    zones += [{"box_mm": (0, 0, 0.5, 0.5), "min_spacing_mm": 0.01}] * 15
    zones += [{"box_mm": (300, 300, 301, 301), "min_spacing_mm": 50}]
    recipe = Recipe(
        name="zones",
        sizes={"point": table},
        zones=[{"name": "zone", "sizes": {"point": table}} | zone for zone in zones],
        ignored=[{"name": "area", "box_mm": (x, y, x + 0.1, y + 0.1)} for x, y in corners],
    )
    recipe.check_limits()
    places = [(10 + n % 70 * 20, 10 + n // 70 * 20) for n in range(4999)]
    sizes = {"length_px": 9, "width_px": 9, "length_mm": 0.32, "width_mm": 0.17}
    defects = [
        Defect(kind="point", score=1, outlined=True, box_xyxy=Box(x, y, x + 9, y + 9), **sizes)
        for x, y in ((15_720, 15_720), *places)
    ]
    thresholds = Thresholds(review=0.5, reject=0.5)
    print("judged", judge(defects, (), (), Coverage(), recipe, thresholds).verdict)


def command_cases(folder: Path) -> Iterator[Case]:
    def case(name: str, write: Callable[[Path], object], wanted: str, *arguments: object) -> Case:
        def run() -> Outcome:
            with tempfile.TemporaryDirectory(dir=folder) as place:
                (Path(place) / "a.png").write_bytes(files.picture("PNG"))
                write(Path(place))
                words = [str(word).replace("DIR", place) for word in arguments]
                refusal, *cost = capped(partial(_refused_command, *words))
            return Outcome(refusal.replace(f"{place}/", ""), *cost)

        return Case(name, run, wanted, COMMAND_MB)

    def at(name: str, write: files.Writer) -> files.Writer:
        return lambda place: write(place / name)

    def model(damage: files.Writer) -> files.Writer:
        return lambda place: damage(shutil.copytree(BUNDLED, place / "model"))

    def images(place: Path) -> None:
        for number, (make, _) in enumerate(files.IMAGES.values()):
            (place / str(number)).write_bytes(make())

    for name, (file, write, wanted) in files.LABELS.items():
        yield case(f"labels: {name}", at(file, write), wanted, "data", "check", "DIR")
    for name, (write, wanted) in files.RECIPES.items():
        command = "inspect", "DIR/a.png", "--recipe", "DIR/r.toml"
        yield case(f"a recipe {name}", at("r.toml", write), wanted, *command)
    for name, (write, wanted) in files.TOML.items():
        command = "serve", "--port", "0", "--config", "DIR/s.toml"
        yield case(f"a configuration {name}", at("s.toml", write), wanted, *command)
    for name, (damage, wanted) in (files.FOLDERS | files.NETWORKS).items():
        command = "inspect", "DIR/a.png", "--model", "DIR/model"
        yield case(f"a model with {name}", model(damage), f"error: .*(?:{wanted})", *command)
    paths = [f"DIR/{number}" for number in range(len(files.IMAGES))]
    all_refused = f'(?s)^(?>.*?"verdict": "ERROR"[^\n]*?"code": "bad_input"){{{len(paths)}}}'
    yield case("aoi inspect of all bad images", images, all_refused, "inspect", "--json", *paths)
    name = "5,000 defects under 256 zones and 256 ignored areas"
    yield Case(name, partial(capped, _judge_many_zones), "judged", COMMAND_MB, most_s=2)


def _watched(rig: Rig, client: Callable[[], str]) -> Outcome:
    before = peak = _mb(rig.process.pid, "VmRSS")
    with ThreadPoolExecutor(1) as pool:
        started_s, running = time.monotonic(), pool.submit(client)
        while True:
            peak = max(peak, _mb(rig.process.pid, "VmRSS"))
            with suppress(TimeoutError):
                if error := running.exception(0.02):
                    return Outcome(f"Traceback: {error!r}", 0, 0)
                return Outcome(running.result(), time.monotonic() - started_s, peak - before)


def station_cases(rig: Rig) -> tuple[list[Case], list[Case], list[Case]]:
    """Crowds, which push out idle connections; clients that the station waits for; the rest."""
    web, plc = rig.web.base_url.port, rig.link.port
    token = f"Authorization: {rig.web.headers['Authorization']}"
    upload, replay = "POST /api/v1/panels?part_id=upload", "POST /api/v1/recipes/replay"
    unfinished, alive = head(upload, token, "Content-Length: 9999"), head("GET /healthz")

    def case(name: str, wanted: str, most_s: float, client: Callable[..., str], *given: object):
        return Case(
            name, partial(_watched, rig, partial(client, *given)), wanted, GROWTH_MB, most_s
        )

    def slow(name: str, wanted: str, limit_s: float, *given: object) -> Case:
        return case(name, wanted, limit_s + QUICK_S, persist, web, *given)

    def quick(name: str, wanted: str, client: Callable[..., str], *given: object) -> Case:
        return case(name, wanted, QUICK_S, client, *given)

    def post(request: str, body: bytes) -> str:
        headers = {"Content-Type": "application/json"}
        reply = rig.web.post(request.split()[1], content=body, headers=headers)
        said = reply.json()
        return f"{reply.status_code} {said.get('detail') or (said['verdict'], *said['reasons'])}"

    def image(name: str, make: Callable[[], bytes], wanted: str) -> Case:
        def run() -> Outcome:
            return _watched(rig, partial(post, upload, make()))

        return Case(f"an upload: {name}", run, f"^200 .'ERROR.*(?:{wanted})", GROWTH_MB)

    def crowd(name: str, most: str, port: int, size: int, start: bytes, then: bytes) -> Case:
        wanted = f"^{most} wait; the next is 'served'"
        return case(
            f"{size} {name}", wanted, QUICK_S + size / 100, clients.crowd, port, size, start, then
        )

    crowds = [
        crowd("idle connections", r"2[0-5]\d", web, 1200, b"", alive),
        crowd("unfinished uploads", r"3\d", web, 100, unfinished, alive),
        crowd("idle Modbus connections", r"3[01]", plc, 150, b"", READ_STATUS),
    ]
    drip = repeat(b"a"), 1
    waiting = [
        slow("an idle connection", "^408", HEAD_S, b""),
        slow("headers at a byte a second", "^408", HEAD_S, b"GET /", *drip),
        slow(
            "an endless upload", "^413", HEAD_S + 5, head(upload, token, _CHUNKED), chunks(1 << 18)
        ),
        slow("an endless upload with no token", "^401", HEAD_S, head(upload, _CHUNKED), chunks(99)),
        slow(
            "an endless JSON body", "^413", HEAD_S, head(replay, token, _CHUNKED), chunks(1 << 16)
        ),
        slow("an upload at a byte a second", "^408", STALL_S, unfinished, *drip),
        slow("an upload that stops", "^408", STALL_S, unfinished),
        slow(
            "JSON at a byte a second",
            "^408",
            STALL_S,
            head(replay, token, "Content-Length: 999"),
            *drip,
        ),
        case(
            "answers that nobody reads",
            "closed",
            STALL_S + 10,
            clients.never_read,
            web,
            head("GET /openapi.json") * 200,
        ),
    ]
    terabyte = head(upload, token, f"Content-Length: {1 << 40}", "Connection: close")
    rest = [
        quick("an upload that claims a terabyte", "^413", persist, web, terabyte),
        quick("endless headers", "^400", persist, web, b"GET /", repeat(b"a" * 9999)),
        *(image(name, *made) for name, made in files.IMAGES.items()),
        *(
            quick(f"JSON {name}", wanted, post, replay, body)
            for name, (body, wanted) in clients.wrong_json().items()
        ),
        quick("Modbus: HTTP on its port", "closed", clients.modbus, plc, alive),
        quick("Modbus: a length of 65,535", "closed", clients.modbus, plc, b"\0\1\0\0\xff\xff\1\3"),
        quick("Modbus: a length of 0", "closed", clients.modbus, plc, b"\0\1\0\0\0\0\1\3"),
        quick(
            "Modbus: a million requests at once",
            "closed",
            clients.modbus,
            plc,
            READ_STATUS * files.MILLION,
        ),
        quick("Modbus: a write that is cut short", "holds 0", clients.cut_write, plc),
        quick(
            "Modbus: 500 random requests",
            "next is answered",
            clients.wrong_requests,
            plc,
            random.Random(1),
            500,
        ),
    ]
    return crowds, waiting, rest


def run_line(rig: Rig, done: threading.Event) -> list[str]:
    """Parts that did not get their true verdict."""
    missed = []
    for part in (f"P{number}" for number in count()):
        answer = rig.result(rig.trigger(part))
        if not answer or answer.verdict != ("NG" if is_bad(part) else "OK"):
            missed.append(f"{part} got {answer}")
        if done.wait(0.5):
            break
    return missed


def main(pattern: str = "") -> int:
    def chosen(cases: list[Case]) -> list[Case]:
        return [case for case in cases if re.search(pattern, case.name)]

    done = threading.Event()
    with (
        tempfile.TemporaryDirectory() as folder,
        Rig(Path(folder), ("prlimit", "--nofile=1024"), max_upload_mb=64) as rig,
        ThreadPoolExecutor(16) as pool,
    ):
        rig.result(rig.trigger("first"))
        line = pool.submit(run_line, rig, done)
        try:
            crowds, waiting, rest = map(chosen, station_cases(rig))
            passed = [case.passes() for case in crowds]
            later = pool.map(Case.passes, waiting)
            passed += [case.passes() for case in (*rest, *chosen([*command_cases(Path(folder))]))]
            passed += later
        finally:
            done.set()
        wrongs = line.result() + rig.wrongs()
        if "Traceback" in (log := "".join(rig.printed)):
            wrongs.append(
                f"the station logged an exception: {log[log.index('Traceback') :][:3000]}"
            )
    print(*wrongs, sep="\n")
    print(f"{sum(passed)} of {len(passed)} cases passed.")
    print(f"The line judged {len(rig.heard)} plates meanwhile, with {len(wrongs)} faults.")
    return int(bool(wrongs) or not all(passed) or not passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
