"""`aoi serve` on a million stored panels: how fast it answers, and what that costs the line."""

import itertools
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import httpx
import typer

from benchmarks import history
from benchmarks.command import target
from benchmarks.serving import serving
from camera.simulator.line import SimulatedLine

_REQUESTS_A_SECOND = 20
_Request = tuple[str, dict[str, Any]]


class _Questions:
    """Requests about any part of the history."""

    def __init__(self, first: datetime, panels: int) -> None:
        self._first, self._panels, self._rng = first, panels, random.Random(1)

    def lookup(self) -> _Request:
        return "panels", {"part_id": history.part_id(self._rng.randrange(self._panels))}

    def day(self, route: str, **query: str) -> _Request:
        since = self._time()
        return route, query | {"since": since.isoformat(), "until": str(since + timedelta(days=1))}

    def pages(self) -> Iterator[_Request]:
        """Every mix of filters, with common values and with rare ones."""
        for verdict, origin, kind in (("NG", "line", "point"), ("ERROR", "upload", "dark_area")):
            for chosen in itertools.product((False, True), repeat=8):
                number = self._rng.randrange(self._panels)
                since, until = sorted((self._time(), self._time()))
                query = {"part_id": history.part_id(number), "lot": history.lot(number)}
                query |= {"verdict": verdict, "origin": origin, "kind": kind}
                query |= {"since": str(since), "until": str(until), "cursor": str(number + 2)}
                yield "panels", dict(itertools.compress(query.items(), chosen))

    def traffic(self) -> Iterator[_Request]:
        for page in itertools.cycle(page for page in self.pages() if "part_id" not in page[1]):
            yield from (page, self.lookup(), self.day("yield"), self.day("pareto"))

    def _time(self) -> datetime:
        return self._first + self._rng.randrange(self._panels) * history.PERIOD


def main(panels: int = 1_000_000, plates: int = 12) -> None:
    """Exits with 1 if a target is missed. Needs 1.5 GB of temporary space a million panels."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, started_s = Path(scratch), time.monotonic()
        questions = _Questions(history.fill(folder / "aoi-data", panels), panels)
        print(f"{panels} panels stored in {time.monotonic() - started_s:.0f} s")
        with serving(folder, {}) as (web, _):
            met = _answers(web, questions)
        if plates:
            quiet_s, _ = _cycle(folder, plates, iter(()))
            busy_s, rate = _cycle(folder, plates, questions.traffic())
            measured = f"{busy_s:.3f} s at {rate:.1f} requests a second, {quiet_s:.3f} s at none"
            within = busy_s <= 1.1 * quiet_s and rate > 0.98 * _REQUESTS_A_SECOND
            met.append(target("mean cycle time", measured, "within 10% at 20", within))
    sys.exit(not all(met))


def _answers(web: httpx.Client, questions: _Questions) -> list[bool]:
    kinds = ("hour", "shift", "lot") * 30
    runs = {
        "lookup by part ID": (10, [questions.lookup() for _ in range(200)]),
        "a filtered page": (100, list(questions.pages())),
        "a day's yield": (100, [questions.day("yield", by=by) for by in kinds]),
        "a day's Pareto": (100, [questions.day("pareto") for _ in range(30)]),
    }
    met = []
    for name, (limit_ms, requests) in runs.items():
        _ask(web, requests[0])  # The first request of a route builds its validators.
        times_ms = sorted(_ask(web, request) for request in requests)
        high_ms = times_ms[int(0.99 * len(times_ms))]
        measured = (
            f"median {statistics.median(times_ms):.1f} ms, 99th percentile {high_ms:.1f} ms, "
            f"worst {times_ms[-1]:.1f} ms"
        )
        met.append(target(name, measured, f"99% under {limit_ms} ms", high_ms < limit_ms))
    return met


def _ask(web: httpx.Client, request: _Request) -> float:
    response = web.get(f"/api/v1/{request[0]}", params=request[1]).raise_for_status()
    return response.elapsed.total_seconds() * 1000


def _cycle(folder: Path, plates: int, traffic: Iterator[_Request]) -> tuple[float, float]:
    """The mean cycle time of the same plates each time, and the requests a second meanwhile."""
    line = SimulatedLine(seed=1, bad_share=0.5)
    with serving(folder, {"camera": line.model_dump(exclude_none=True)}) as (web, _):
        started_s, seconds, asked = time.monotonic(), (plates + 1) * line.period_s, 0
        for request in traffic:
            if time.monotonic() > started_s + seconds:
                break
            _ask(web, request)
            asked += 1
            time.sleep(max(started_s + asked / _REQUESTS_A_SECOND - time.monotonic(), 0))
        time.sleep(max(started_s + seconds - time.monotonic(), 0))
        # The first plate may have come before the requests.
        ids = (f"SIM-1-{number}" for number in range(2, plates + 2))
        newest = [web.get("/api/v1/panels", params={"part_id": i}).json()["items"][0] for i in ids]
    if faults := [fault["message"] for panel in newest for fault in panel["faults"]]:
        raise SystemExit(f"the line did not keep up: {faults[0]}")
    return statistics.mean(panel["seconds"] for panel in newest), asked / seconds


if __name__ == "__main__":
    typer.run(main)
