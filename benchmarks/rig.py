"""A small simulated line with a PLC link, whose station can be killed and started again."""

import os
import random
import re
import signal
import socket
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks.command import AOI
from benchmarks.processes import children
from benchmarks.serving import PATIENCE_S, Served, stored_panels
from camera.simulator.line import SimulatedLine
from inspection.recipes import Roi
from service.plc.registers import Answer, Error, Request, Status
from service.plc.settings import PlcSettings
from service.plc.simulator import SimulatedPlc

PLATE = Roi(left=200, top=400, width=640, height=640)
LINE = SimulatedLine(
    triggered=True, seed=3, columns=1040, rows=1440, plate=PLATE, max_defects=2, line_rate_hz=48_000
)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return int(taken.getsockname()[1])


def is_bad(part_id: str) -> bool:
    return bool(LINE.frame_of(3, part_id).flaws)


class Rig(Served):
    """Recipe number 1 is the plate's."""

    plate = PLATE

    def __init__(self, folder: Path, wrapper: Sequence[object] = (), **settings: Any) -> None:
        """`wrapper` is a command in front of `aoi serve`."""
        link = {"host": "127.0.0.1", "port": free_port(), "peers": ["127.0.0.1"]}
        link |= settings.pop("plc", {})
        self.link = PlcSettings(**link)
        self.plc = SimulatedPlc(self.link, PATIENCE_S)
        self.heard: list[tuple[Request, Answer]] = []
        self.acknowledged: list[Request] = []
        (folder / "small.toml").write_text(tomli_w.dumps({"roi": self.plate.model_dump()}))
        usual = {"name": "rig", "port": free_port(), "recipe": "small.toml", "plc": link}
        usual |= {
            "recipe_numbers": {"1": "small.toml"},
            "camera": LINE.model_dump(exclude_none=True),
        }
        super().__init__(folder, usual | settings, [*wrapper, AOI])

    def __exit__(self, *_: object) -> None:
        with closing(self.plc):
            super().__exit__()

    def children(self) -> list[int]:
        return children(self.process.pid)

    def sources(self) -> list[int]:
        """The ID of the camera's process, unless it is between two lives."""
        found = []
        for pid in self.children():
            with suppress(OSError):
                found += [pid] * ("source_process" in Path(f"/proc/{pid}/cmdline").read_text())
        return found

    def is_bad(self, part_id: str) -> bool:
        return is_bad(part_id)

    def bring(self, request: Request, fault: str | None) -> None:
        """Put a part in front of the camera. The simulated line draws it from its ID."""

    def strike(self, fault: str | None, rng: random.Random) -> None:
        """Cause a fault from outside, if it is of that kind. Parts may be under way."""
        match fault:
            case "kill -9" | "restart":
                self.stop(signal.SIGKILL if fault == "kill -9" else signal.SIGTERM)
                self.start()
            case "camera killed":
                for pid in self.sources():
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            case "reload":
                self.process.send_signal(signal.SIGHUP)
            case "noise":
                with socket.create_connection(("127.0.0.1", self.link.port)) as peer:
                    peer.sendall(rng.randbytes(64))

    def trigger(
        self, part_id: str, recipe: int = 1, wait_for_ready: bool = True, fault: str | None = None
    ) -> Request:
        request = self.plc.request(part_id, recipe)
        self.bring(request, fault)
        if self.plc.trigger(request, wait_for_ready):
            self.acknowledged.append(request)
        return request

    def result(self, request: Request, acknowledge: bool = True) -> Answer | None:
        """Unlike a careful PLC, this takes any result as the part's, unless the station died."""
        answer = self.plc.wait(lambda view: Status.BUSY not in view.status).answer
        of_last_life = answer.sequence != request.sequence and answer.error == Error.INTERRUPTED
        if answer.verdict is None or of_last_life:
            return None
        self.heard.append((request, answer))
        if acknowledge:
            self.plc.acknowledge()
        return answer

    def wrongs(self) -> list[str]:
        """Each way in which what was reported so far disagrees with the truth or with the disk."""
        panels = {panel["id"]: panel for panel in stored_panels(self.web)}
        sequences = Counter(panel["sequence"] for panel in panels.values())
        wrongs = []
        for request, answer in self.heard:
            part_id, panel = request.part_id.decode(), panels.get(answer.panel_id, {})
            if (answer.part_id, answer.sequence) != (request.part_id, request.sequence):
                wrongs.append(f"{part_id} got the result of {answer.part_id!r}")
            stored = [panel.get(key) for key in ("part_id", "sequence", "verdict")]
            unstored_error = not answer.panel_id and answer.verdict == "ERROR"
            if stored != [part_id, request.sequence, answer.verdict] and not unstored_error:
                wrongs.append(f"{part_id} was told {answer}, but the disk has {stored}")
        for panel in (panel for panel in panels.values() if panel["verdict"] == "OK"):
            # A part with no ID gets a plate at random, whose truth nobody knows.
            bad = panel["part_id"] and self.is_bad(panel["part_id"])
            if bad or panel["coverage"]["rows"] != self.plate.height:
                wrongs.append(f"{panel['part_id']} is OK, but is bad or was not inspected")
        for request in self.acknowledged:
            if (count := sequences[request.sequence]) != 1:
                wrongs.append(f"{request} was acknowledged, and has {count} records")
        for number, *said in re.findall(r"panel (\d+)  (\S+)  (\w+)", "".join(self.printed)):
            panel = panels.get(int(number), {})
            if [panel.get("part_id"), panel.get("verdict")] != said:
                wrongs.append(f"panel {number} was printed as {said}, but the disk has {panel}")
        return wrongs
