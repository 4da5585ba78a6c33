"""One station, for a long time: a GenTL camera, a PLC, a broker, REST clients and random faults.

Parts come in lots, with a pause after each, in which the station runs its probes. In the third
quarter no fault ends the camera's process, so that a leak in that process shows too.
"""

import io
import itertools
import random
import resource
import signal
import sys
import tempfile
import threading
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import tifffile
import typer

from benchmarks.clients import Clients
from benchmarks.command import target
from benchmarks.durability import BROKER_SETTINGS, disk_full, first_copies, undelivered
from benchmarks.handshake import run_parts
from benchmarks.processes import Usage, growth, usage
from benchmarks.rig import Rig, free_port
from benchmarks.serving import stored_panels
from camera.simulator.line import SimulatedLine
from inspection.recipes import Roi
from service.plc.registers import Request, Status
from tests.camera.producer import Replay, build
from tests.service.test_mqtt import broker, plant

FLAT = Usage(memory_mb=10, threads=2, descriptors=2, segments=0, processes=0)
"""The most `growth`. Idle web threads and connections come and go, hence the 2."""

_PLATE = Roi(left=200, top=400, width=1200, height=2400)
_LINE = SimulatedLine(columns=1600, rows=3200, plate=_PLATE, product=1, max_defects=3)
_FRAMES, _BUFFER_ROWS = 24, 200
_LOT_PARTS, _LOT_FAULTS = 20, 2
_LEAST_GOOD_OK = 0.95

_MILD_SCANS = "gap", "incomplete", "cut"
_FATAL_SCANS = "underrun", "renumber", "resize", "stop", "hang", "crash"
"""What the producer does to a frame. A fatal fault ends the camera's process."""
_FATAL = *_FATAL_SCANS, "camera killed", "camera gone"
_MILD = (
    *_MILD_SCANS,
    *("cable pulled", "noise", "wrong recipe", "result not taken", "trigger too early"),
    *("reload", "broker away", "disk full", "station frozen"),
)


class CameraRig(Rig):
    """The PLC triggers the test producer, which sends each part's own frame."""

    plate = _PLATE

    def __init__(self, folder: Path, seed: int) -> None:
        (folder / "camera").mkdir()
        self._replay, self._rng = Replay(build(folder), folder / "camera"), random.Random(seed)
        self._frames = [_LINE.frame(seed, number) for number in range(_FRAMES)]
        self._loaded = [self._replay.load(frame.pixels()) for frame in self._frames]
        self.spoilt: set[int] = set()
        """The sequence numbers of scans in which the camera lost rows."""
        self.broker_port, self._broker = free_port(), ExitStack()
        self._broker_runs = False
        features = {"Height": _BUFFER_ROWS, "LineRate": 48_000, "TriggerSource": "Software"}
        camera = self._replay.settings(
            _LINE.columns, _LINE.rows, features, framing="software", buffer_mb=16
        )
        super().__init__(
            folder,
            camera=camera.model_dump(mode="json", exclude_none=True),
            mqtt={"host": "127.0.0.1", "port": self.broker_port},
            plc={"heartbeat_s": 60},
        )

    def __exit__(self, *_: object) -> None:
        with self._broker:
            super().__exit__()

    def frame_number(self, part_id: str) -> int:
        # Two triggers at once may get each other's frames, so these are the same.
        return zlib.crc32(part_id.removesuffix("-ahead").encode()) % _FRAMES

    def is_bad(self, part_id: str) -> bool:
        return bool(self._frames[self.frame_number(part_id)].flaws)

    def image(self, part_id: str) -> bytes:
        tifffile.imwrite(file := io.BytesIO(), self._frames[self.frame_number(part_id)].pixels())
        return file.getvalue()

    def run_broker(self, runs: bool) -> None:
        if not runs:
            self._broker.close()
        elif not self._broker_runs:
            self._broker.enter_context(broker(self.folder, self.broker_port, BROKER_SETTINGS))
        self._broker_runs = runs

    def bring(self, request: Request, fault: str | None) -> None:
        if fault != "trigger too early":
            self.plc.wait(lambda view: Status.READY in view.status)
        self._replay.clear()
        frame = self._loaded[self.frame_number(request.part_id.decode())]
        if fault in (*_MILD_SCANS, *_FATAL_SCANS):
            self.spoilt.add(request.sequence)
            # Only the next buffer shows a loss, so that of the last is a stall, and fatal.
            buffer = self._rng.randrange(1, _LINE.rows // _BUFFER_ROWS - (fault == "gap"))
            self._replay.scan(frame, fault, buffer)
        else:
            self._replay.scan(frame)

    def strike(self, fault: str | None, rng: random.Random) -> None:
        match fault:
            case "camera gone":
                self._replay.unplug()
                time.sleep(rng.uniform(0.3, 2))
                self._replay.plug_in()
            case "broker away":
                self.run_broker(False)  # Until the next lot.
            case "disk full":
                with disk_full(self.process.pid):
                    time.sleep(rng.uniform(0.1, 0.5))
            case "station frozen":
                self.process.send_signal(signal.SIGSTOP)
                time.sleep(rng.uniform(0.1, 1))
                self.process.send_signal(signal.SIGCONT)
            case _:
                super().strike(fault, rng)


def run_lots(rig: CameraRig, minutes: float, lot_s: float, seed: int) -> tuple[dict, Counter]:
    """Gives each part's last verdict, and how often each fault struck."""
    rng, verdicts, struck = random.Random(seed), {}, Counter()
    started_s = time.monotonic()
    for lot in itertools.count():
        due_s = time.monotonic() + lot_s
        if (share := (time.monotonic() - started_s) / 60 / minutes) >= 1:
            break
        kinds = list(_MILD if 0.5 <= share < 0.75 else _MILD + _FATAL)
        rng.shuffle(kinds)
        faults = sorted(kinds, key=struck.__getitem__)[:_LOT_FAULTS]  # Each kind has its turn.
        struck.update(faults)
        faults += [None] * (_LOT_PARTS - _LOT_FAULTS)
        rng.shuffle(faults)
        verdicts |= run_parts(rig, faults, seed * 1_000_000 + lot)
        time.sleep(max(due_s - time.monotonic(), 0))
        rig.run_broker(True)
    return verdicts, struck


@contextmanager
def watching(rig: Rig) -> Iterator[tuple[list[Usage], dict[int, list[Usage]]]]:
    """For each second in which it is ready: the usage of a whole station, and of its sources."""
    whole, sources, done = [], defaultdict(list), threading.Event()

    def watch() -> None:
        while not done.wait(1):
            if rig.is_ready():
                whole.append(usage(rig.process.pid))
                for pid in rig.sources():
                    sources[pid].append(usage(pid))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield whole, sources
    finally:
        done.set()
        watcher.join()


def is_flat(name: str, samples: list[Usage]) -> bool:
    grown = growth(samples)
    fields = zip(Usage._fields, grown, strict=True)
    measured = ", ".join(f"{field} {value:+.3g}" for field, value in fields)
    met = all(value <= most for value, most in zip(grown, FLAT, strict=True))
    return target(f"growth of {name}", measured, f"at most {tuple(FLAT)}", met)


def _wrongs_of(rig: CameraRig, clients: Clients, panels: list[dict[str, Any]]) -> list[str]:
    by_id, findings = {panel["id"]: panel for panel in panels}, defaultdict(set)
    wrongs = [
        f"upload {told['id']} was not stored as it was answered"
        for told in clients.uploaded
        if by_id.get(told["id"]) != told
    ]
    for panel in panels:
        if panel["sequence"] in rig.spoilt and panel["verdict"] == "OK":
            wrongs.append(f"panel {panel['id']} is OK, though the camera lost some of its rows")
        if not panel["faults"]:
            boxes = sorted(defect["box_xyxy"] for defect in panel["defects"])
            seen = rig.frame_number(panel["part_id"]), panel["provenance"]["dense"]
            findings[seen].add(f"{panel['verdict']} {boxes}")
    wrongs += [f"frame {n} gave {found}" for (n, _), found in findings.items() if len(found) > 1]
    return wrongs + ["the station logged a traceback"] * ("Traceback" in "".join(rig.printed))


def main(
    minutes: Annotated[float, typer.Option(min=0.5)] = 30,
    lot_s: Annotated[float, typer.Option(min=0, help=f"Of {_LOT_PARTS} parts and a pause.")] = 15,
    seed: int = 1,
    log: Annotated[Path | None, typer.Option(help="Keeps what the station printed.")] = None,
) -> None:
    """Exits with 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as folder, CameraRig(Path(folder), seed) as rig:
        rig.run_broker(True)
        recipe = {"name": "small", "roi": _PLATE.model_dump()}
        with plant(rig.broker_port) as messages, Clients(rig.web, recipe, rig.image, seed) as rest:
            try:
                with watching(rig) as (whole, sources):
                    verdicts, struck = run_lots(rig, minutes, lot_s, seed)
            finally:
                if log:
                    log.write_text("".join(rig.printed))
            rest.stop_asking()
            rig.plc.wait(lambda view: Status.READY in view.status)
            panels = stored_panels(rig.web)
            wrongs = rig.wrongs() + rest.wrongs + _wrongs_of(rig, rest, panels)
            wrongs += undelivered(panels, "the broker", lambda: first_copies(messages))
            wrongs += undelivered(panels, "the event stream", lambda: rest.streamed)
        exit_code = rig.stop() if rig.process.poll() is None else "it had ended"

    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cores = sum(use.ru_utime + use.ru_stime for use in used) / 60 / minutes
    print(f"{len(verdicts)} parts and {len(panels)} records, on {cores:.2f} cores in all")
    print(f"{struck.total()} faults: {dict(struck)}; {len(sources)} camera processes")
    print("PLC:", dict(Counter(f"{a.verdict} {a.error.name}" for _, a in rig.heard)))
    print("clients:", dict(rest.done))
    print("MB over time:", [round(use.memory_mb) for use in whole[:: max(len(whole) // 30, 1)]])
    print(f"at the end: {whole[-1]}", *wrongs[:50], sep="\n")
    good = [verdict for part, verdict in verdicts.items() if not rig.is_bad(part)]
    bad = [verdict for part, verdict in verdicts.items() if rig.is_bad(part)]
    lost = sum(verdict in (None, "ERROR") for verdict in verdicts.values())
    longest = max(sources.values(), key=len)
    met = [
        target(
            "bad parts that are OK", f"{bad.count('OK')} of {len(bad)}", "none", "OK" not in bad
        ),
        target(
            "good parts that are OK",
            f"{good.count('OK')} of {len(good)}",
            f"{_LEAST_GOOD_OK:.0%}",
            good.count("OK") >= _LEAST_GOOD_OK * len(good) > 0,
        ),
        target("parts with no verdict after rescans", str(lost), "none", not lost),
        target("wrong, lost or undelivered records", str(len(wrongs)), "none", not wrongs),
        is_flat("all processes", whole),
        is_flat(f"one camera's process in {len(longest)} s", longest),
        target("exit code of the one station", str(exit_code), "0", exit_code == 0),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    typer.run(main)
