"""The console on a million stored panels: how fast its pages show, and how fast a replay is."""

import sys
import tempfile
import time
from pathlib import Path

import httpx
import typer

from benchmarks import history
from benchmarks.browser import browsing, show
from benchmarks.command import target
from benchmarks.serving import serving
from camera.simulator.line import SimulatedLine

_LOADS = 3
_SINCE_NAVIGATION_MS = "new Promise((done) => requestAnimationFrame(() => done(performance.now())))"


def main(panels: int = 1_000_000, replayed: int = 50_000) -> None:
    """Exits with 1 if a target is missed. Needs 2 GB of temporary space a million panels."""
    line = SimulatedLine(triggered=True).model_dump(exclude_none=True)
    with tempfile.TemporaryDirectory() as scratch:
        history.fill(Path(scratch) / "aoi-data", panels)
        with serving(Path(scratch), {"camera": line}) as (web, _):
            met = [*_pages(web, panels), *_replays(web, replayed)]
    sys.exit(not all(met))


def _pages(web: httpx.Client, panels: int) -> list[bool]:
    """Each from navigation to its first full frame, with the console's files in the cache."""
    filthy = min(history.FILTHY_EVERY, panels)
    places = (
        *("live", "panels", f"panels?verdict=NG&lot={history.lot(panels // 2)}"),
        *(f"panels?part_id={history.part_id(panels // 3)}", f"panels/{filthy}", "review"),
        *(f"review/{filthy}", "trends", "trends?range=30d", "recipes", "proof"),
    )
    met = []
    with browsing() as browser:
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        show(page, web.base_url, "recipes")  # The browser's own start is not the console's.
        for place in places:
            times_ms = []
            for _ in range(_LOADS):
                show(page, web.base_url, place)
                times_ms.append(page.evaluate(_SINCE_NAVIGATION_MS))
            whole = not page.locator(".failure").count()
            measured = f"worst of {_LOADS}: {max(times_ms):.0f} ms" if whole else "it failed"
            met.append(target(place, measured, "under 1 s", whole and max(times_ms) < 1000))
    return met


def _replays(web: httpx.Client, last: int) -> list[bool]:
    book = {v["recipe"]["name"]: v["recipe"] for v in web.get("/api/v1/recipes").json()["items"]}
    graded = book["lgp-17-graded"] | {
        "name": "lgp-17",
        "thresholds": {"review": 0.5, "reject": 0.7},
    }
    met = []
    for name, draft in {"an unchanged recipe": book["lgp-17"], "a graded draft": graded}.items():
        started_s = time.monotonic()
        answer = web.post("/api/v1/recipes/replay", params={"last": last}, json=draft)
        seconds, report = time.monotonic() - started_s, answer.raise_for_status().json()
        flips = sum(change["panels"] for change in report["changes"])
        read = report["panels"] + sum(report["left_out"].values())
        right = read == last and bool(flips) == (draft is graded)
        measured = f"{read} panels in {seconds:.1f} s, {flips} flips"
        goal = f"{last} in under 10 s, {'some' if draft is graded else 'no'} flips"
        met.append(target(f"replay of {name}", measured, goal, right and seconds < 10))
    return met


if __name__ == "__main__":
    typer.run(main)
