"""Kills, a full disk and a broker outage: each reported verdict must survive and be published."""

import random
import resource
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from benchmarks.command import target
from benchmarks.rig import PATIENCE_S, Rig, free_port
from benchmarks.serving import stored_panels
from service.plc.registers import Error, Status
from tests.service.test_mqtt import broker, plant

BROKER_SETTINGS = (
    "allow_anonymous true\nmax_queued_messages 0\nlog_type information\nconnection_messages false"
)


def kill_at_random(rig: Rig, kills: int, rng: random.Random) -> list[float]:
    """Parts keep coming meanwhile. Gives the seconds from each start to ready."""

    def kill(after_s: float) -> float:
        time.sleep(after_s)
        rig.stop(signal.SIGKILL)
        return rig.start()

    restarts_s = []
    with ThreadPoolExecutor(1) as killer:
        for _ in range(kills):
            restart = killer.submit(kill, rng.uniform(0, 0.4))
            while not restart.done():
                rig.result(rig.trigger(f"K{rng.getrandbits(32)}"))
            restarts_s.append(restart.result())
    return restarts_s


@contextmanager
def disk_full(pid: int) -> Iterator[None]:
    """No file of this process may grow or change."""
    limit = resource.RLIMIT_FSIZE
    usual = resource.prlimit(pid, limit, (0, resource.getrlimit(limit)[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, limit, usual)


def fill_the_disk(rig: Rig) -> list[str]:
    """Gives what went wrong."""
    request = rig.trigger("as-the-disk-fills")
    with disk_full(rig.process.pid):
        rig.result(request)
        answers = [rig.result(rig.trigger(f"full-{n}", wait_for_ready=False)) for n in range(3)]
        wrongs = [
            f"with a full disk, a part got {answer}"
            for answer in answers
            if not answer or (answer.verdict, answer.error) != ("ERROR", Error.STORE)
        ]
        if Status.READY in rig.plc.look().status or rig.web.get("/readyz").is_success:
            wrongs.append("with a full disk, the station was ready")
    answer = rig.result(rig.trigger("after-the-full-disk"))
    return wrongs + [f"with room again, a part got {answer}"] * (not answer or bool(answer.error))


def ordeal(folder: Path, kills: int, seed: int) -> tuple[list[str], list[float], int]:
    """What went wrong, the seconds of each restart, and how many panels there were."""
    rng, port = random.Random(seed), free_port()
    with Rig(folder, mqtt={"host": "127.0.0.1", "port": port}) as rig:
        with broker(folder, port, BROKER_SETTINGS), plant(port) as early:
            restarts_s = kill_at_random(rig, kills // 2, rng)
            wrongs = fill_the_disk(rig)
        restarts_s += kill_at_random(rig, kills - kills // 2, rng)  # The broker is down.
        with broker(folder, port, BROKER_SETTINGS), plant(port) as late:
            wrongs += rig.wrongs()
            panels = stored_panels(rig.web)
            wrongs += undelivered(panels, "the broker", lambda: first_copies(early + late))
    return wrongs, restarts_s, len(panels)


def undelivered(panels: list[dict[str, Any]], whom: str, heard: Callable[[], list]) -> list[str]:
    """A complaint, unless `heard` soon gives each panel's ID and verdict, once and in order."""
    stored = [(panel["id"], panel["verdict"]) for panel in panels]
    give_up_s = time.monotonic() + PATIENCE_S
    while heard() != stored:
        if time.monotonic() > give_up_s:
            return [f"{whom} got {len(heard())} panels, which are not the {len(stored)} on disk"]
        time.sleep(0.1)
    return []


def first_copies(messages: list[tuple[str, dict[str, object]]]) -> list[tuple[object, object]]:
    panels = (body for topic, body in messages if "/panels/" in topic)
    return list(dict.fromkeys((panel["id"], panel["verdict"]) for panel in panels))


def main(kills: int = 50, seed: int = 1) -> None:
    """Exits with 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as folder:
        wrongs, restarts_s, panels = ordeal(Path(folder), kills, seed)
    print(f"{kills} kills, a full disk and a broker outage; {panels} panels", *wrongs, sep="\n")
    timing = f"median {statistics.median(restarts_s):.1f} s, worst {max(restarts_s):.1f} s"
    met = [
        target("verdicts lost, changed or unpublished", str(len(wrongs)), "none", not wrongs),
        target("from start to ready", timing, "under 5 s", max(restarts_s) < 5),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    typer.run(main)
