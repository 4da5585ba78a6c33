"""`aoi serve` on the test GenTL producer: rows lost, verdicts, memory, and the highest line rate.

The producer copies each buffer on the source's own thread, which a real grabber's DMA does not.
"""

import re
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tomli_w
import typer

from benchmarks.command import target
from benchmarks.processes import Usage, growth, usage
from benchmarks.scraping import value
from benchmarks.serving import serving, stored_panels
from camera.genicam.settings import GenICamCamera
from camera.simulator.plates import FRAME_WH, PLATE, SimulatedFrame
from inspection.geometry import Box
from tests.camera.producer import Replay, build

_DEFECTS = (0, 3, 0, 1)
"""Of the frames that are replayed in turn."""
_SMALL_PLATE = Box(PLATE.left, PLATE.top, PLATE.left + 640, PLATE.top + 640)
_BUDGET_S = 12
_FLAT_MB = 25
_SEARCH_STEP, _SEARCH_BUFFER_MB, _SEARCH_UP_TO_HZ = 1.25, 128, 1_000_000
"""A third of a frame. The default buffers hold a whole one, and so would pass any rate."""


@dataclass(frozen=True)
class Outcome:
    plates: int
    rows_lost: int
    right: int
    faults: dict[str, int]
    seconds: list[float]
    usages: list[Usage]
    """Before each plate, and after the last."""

    @property
    def held(self) -> bool:
        return not self.rows_lost and self.right == self.plates


class Bench:
    def __init__(self, folder: Path, plate: Box) -> None:
        self._library, self._folder = build(folder), folder
        roi = {"left": plate.left, "top": plate.top, "width": plate.width, "height": plate.height}
        (folder / "plate.toml").write_text(tomli_w.dumps({"roi": roi}))
        self._verdicts = []
        for number, defects in enumerate(_DEFECTS):
            frame = SimulatedFrame(number, defects, plate=plate)
            frame.pixels().tofile(folder / f"{number}.raw")
            self._verdicts.append("NG" if frame.flaws else "OK")

    def run(self, plates: int, period_s: float, rate_hz: int, **camera_keys: int) -> Outcome:
        replay = Replay(self._library, Path(tempfile.mkdtemp(dir=self._folder)))
        columns, rows = FRAME_WH
        camera = replay.settings(columns, rows, {"LineRate": rate_hz}, **camera_keys)
        table = camera.model_dump(mode="json", exclude_none=True)
        settings = {"recipe": "../plate.toml", "budget_s": _BUDGET_S, "camera": table}
        with serving(replay.folder, settings) as (web, pid):
            first_s, usages = time.monotonic() + 1, []
            for number in range(plates):
                frame = f"../{number % len(_DEFECTS)}.raw", rows
                replay.scan(frame, start_s=first_s + number * period_s)
            for number in range(plates + 1):
                time.sleep(max(first_s + number * period_s - 0.1 - time.monotonic(), 0))
                usages.append(usage(pid))
            give_up_s = time.monotonic() + _BUDGET_S
            while len(panels := stored_panels(web)) < plates and time.monotonic() < give_up_s:
                time.sleep(0.5)
            metrics = web.get("/metrics").text
        arrived = value(metrics, "aoi_source_rows_total")
        counts = re.findall(
            r'aoi_(?:source|panel)_faults_total\{code="(\w+)".*\} ([1-9]\d*)', metrics
        )
        expected = (self._verdicts * plates)[: min(plates, len(panels))]
        return Outcome(
            plates=plates,
            rows_lost=plates * rows - int(arrived),
            right=sum(
                verdict == panels[index]["verdict"] for index, verdict in enumerate(expected)
            ),
            faults={code: int(count) for code, count in counts},
            seconds=[panel["seconds"] for panel in panels],
            usages=usages,
        )


def main(
    plates: Annotated[int, typer.Option(min=2)] = 100,
    period_s: Annotated[float, typer.Option(min=0.1)] = 2,
    rate_hz: Annotated[int, typer.Option(min=1000, max=_SEARCH_UP_TO_HZ)] = 48_000,
    search_plates: Annotated[
        int, typer.Option(min=0, help="At each higher rate. 0 leaves the search out.")
    ] = 8,
    small_plate: Annotated[
        bool, typer.Option(help="Whole frames with a plate of one tile: the camera's path alone.")
    ] = False,
) -> None:
    """Exits with 1 if a target is missed."""
    if FRAME_WH[1] / rate_hz > period_s:
        raise typer.BadParameter(f"at {rate_hz} Hz a frame takes longer than {period_s:g} s")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), _SMALL_PLATE if small_plate else PLATE)
        buffer_mb = GenICamCamera.model_fields["buffer_mb"].default
        met = _report(bench.run(plates, period_s, rate_hz, buffer_mb=buffer_mb))
        if search_plates:
            highest_hz = None
            while rate_hz <= _SEARCH_UP_TO_HZ:
                trial = bench.run(search_plates, period_s, rate_hz, buffer_mb=_SEARCH_BUFFER_MB)
                print(
                    f"{rate_hz} Hz: {trial.rows_lost} rows lost, {trial.right} right", trial.faults
                )
                if not trial.held:
                    break
                highest_hz, rate_hz = rate_hz, round(rate_hz * _SEARCH_STEP)
            print(
                f"Highest rate held for {search_plates} plates, one every {period_s:g} s, with "
                f"{_SEARCH_BUFFER_MB} MB of buffers: {f'{highest_hz} Hz' if highest_hz else 'none'}"
            )
    sys.exit(not met)


def _report(outcome: Outcome) -> bool:
    memory_mb = [each.memory_mb for each in outcome.usages]
    print("MB over time:", [round(mb) for mb in memory_mb[:: max(len(memory_mb) // 20, 1)]])
    print(f"Faults: {outcome.faults or 'none'}")
    if outcome.seconds:
        median_s, worst_s = statistics.median(outcome.seconds), max(outcome.seconds)
        print(f"First row to verdict: median {median_s:.2f} s, worst {worst_s:.2f} s")
    growth_mb = growth(outcome.usages).memory_mb
    right, grown = f"{outcome.right} of {outcome.plates}", f"{growth_mb:+.0f} MB"
    met = [
        target("rows lost", str(outcome.rows_lost), "0", not outcome.rows_lost),
        target("right verdicts", right, "all", outcome.right == outcome.plates),
        target("memory, second to last quarter", grown, f"under {_FLAT_MB}", growth_mb < _FLAT_MB),
    ]
    return all(met)


if __name__ == "__main__":
    typer.run(main)
