"""`aoi serve` on the simulated line at 20 kHz: time from last row to stored verdict, and memory."""

import statistics
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import typer

from benchmarks.command import target
from benchmarks.processes import peak_mb
from benchmarks.scraping import value
from benchmarks.serving import serving, stored_panels
from camera.simulator.line import SimulatedLine


def main(plates: int = 30, seed: int = 1) -> None:
    """Exits with 1 if a target is missed."""
    line = SimulatedLine(seed=seed, bad_share=0.5)
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), {"camera": line.model_dump(exclude_none=True)}) as (web, pid),
    ):
        time.sleep((plates - 0.2) * line.period_s)
        panels, metrics = stored_panels(web), web.get("/metrics").text
        most_mb = peak_mb(pid)

    scan_s, right = line.rows / line.line_rate_hz, 0
    delays_s: dict[int, list[float]] = {}
    for number, panel in enumerate(panels, start=1):
        defects = len(line.frame(seed, number).flaws)
        right += panel["verdict"] == ("NG" if defects else "OK")
        took = datetime.fromisoformat(panel["finished_at"]) - datetime.fromisoformat(
            panel["started_at"]
        )
        delays_s.setdefault(defects, []).append(took.total_seconds() - scan_s)
    for defects, delays in sorted(delays_s.items()):
        print(
            f"{defects} defects, seconds from last row to verdict:", [round(s, 2) for s in delays]
        )
    every_s = [delay for delays in delays_s.values() for delay in delays]
    # The station's own histogram runs until the record is on disk.
    in_time = int(value(metrics, "aoi_verdict_delay_seconds_bucket", le="0.5"))
    timing = (
        f"{in_time} of {len(panels)}; median {statistics.median(every_s):.2f} s, "
        f"worst {max(every_s):.2f} s"
    )
    met = [
        target("stored within 0.5 s of the last row", timing, "all", in_time >= len(panels)),
        target("right verdicts", f"{right} of {len(panels)}", "all", right == len(panels)),
        target("peak memory, all processes", f"{most_mb:.0f} MB", "under 1000", most_mb < 1000),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    typer.run(main)
