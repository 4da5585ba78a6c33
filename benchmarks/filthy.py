"""A whole filthy plate through a camera: its verdict by the deadline, and the plate after it.

With the CPU's own detector, few bands are reached. A stand-in that sees every dot at once, as a GPU
nearly does, loads tracing, stitching, judging and storing instead.
"""

import queue
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import typer

from benchmarks.command import target
from camera.simulator.plates import FRAME_WH, PLATE, SimulatedFrame
from service.config import Config
from service.panels import Panel
from service.station import Station
from tests.camera.feeding import PATIENCE_S, wait_until_ready
from tests.camera.producer import Replay, build
from tests.engines.stand_ins import Tampered, perfect
from tests.scenery import dot, scratch

_BUDGET_S, _RATE_HZ, _SLACK_S = 12, 20_000, 0.5


def _load_plates(replay: Replay, dots: int) -> tuple[tuple[str, int], tuple[str, int]]:
    pixels, rng = SimulatedFrame(1, 0).pixels(), np.random.default_rng(1)
    clean, inner = replay.load(pixels), PLATE.grown(-420)
    places = rng.integers(inner[:2], inner[2:], (dots, 2))
    for x, y in places.tolist():
        dot(pixels, x, y, 9)
    for start in places[: dots // 100]:
        scratch(pixels, start.tolist(), (start + rng.integers(-400, 400, 2)).tolist())
    return clean, replay.load(pixels)


def main(dots: int = 30_000, period_s: float = 3) -> None:
    """Exits with 1 if a target is missed."""
    stored: queue.Queue[tuple[Panel, float]] = queue.Queue()

    def hear(panel: Panel) -> None:
        stored.put((panel, (datetime.now(UTC) - panel.started_at).total_seconds()))

    def scan(*frames: tuple[str, int]) -> list[tuple[Panel, float]]:
        for number, frame in enumerate(frames):
            replay.scan(frame, start_s=time.monotonic() + 0.5 + number * period_s)
        return [stored.get(timeout=PATIENCE_S) for _ in frames]

    met = []
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "camera").mkdir()
        replay = Replay(build(Path(folder)), Path(folder) / "camera")
        clean, filthy = _load_plates(replay, dots)
        camera = replay.settings(*FRAME_WH, {"LineRate": _RATE_HZ}, buffer_mb=512)
        keys = {"recipe": "lgp-17-graded", "budget_s": _BUDGET_S, "data_dir": Path(folder) / "data"}
        config = Config(camera=camera, **keys).model_copy(update={"backend": Tampered})
        with Station(config, hear) as station:
            wait_until_ready(station.feed)
            for name, detector in (("CPU detector", None), ("instant detector", perfect)):
                station.inspector.backend.output = detector
                ((alone, alone_s),) = scan(filthy)
                (before, _), (after, after_s), (_, usual_s) = scan(filthy, clean, clean)
                said = f"{alone.verdict} in {alone_s:.2f} s, {len(alone.defects)} defects listed"
                in_time = alone.verdict == before.verdict == "NG" and alone_s <= _BUDGET_S
                met.append(target(f"{name}, filthy plate", said, "NG within 12 s", in_time))
                # Load moves this far less than it moves the two whole plates below.
                held_s = (before.finished_at - after.started_at).total_seconds()
                said = f"{held_s:.2f} s after the next one's first row"
                met.append(target(f"{name}, gave way", said, "under 0.5 s", held_s < _SLACK_S))
                said = f"{after.verdict} in {after_s:.2f} s; after a clean plate, {usual_s:.2f} s"
                prompt = after.verdict == "OK" and after_s <= usual_s + _SLACK_S
                met.append(target(f"{name}, next plate", said, "OK, under 0.5 s later", prompt))
    sys.exit(not all(met))


if __name__ == "__main__":
    typer.run(main)
