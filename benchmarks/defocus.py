"""A running station's lens drifts out of focus, while every plate has one defect of limit size.

The alarm or a health check must come before any plate passes that would not have passed in focus.
Then the cycle time is measured with and without probes.
"""

import itertools
import statistics
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
import typer

from benchmarks.command import target
from camera.simulator import flaws
from camera.simulator.defocus import Defocus
from camera.simulator.line import SimulatedLine
from camera.simulator.plates import SimulatedFrame
from engines.model import load_model
from engines.pipeline import Inspector, Options
from inspection.recipes import Recipe, Roi
from inspection.results import Verdict
from inspection.rows import ArrayRows
from inspection.tiling import Grid
from service.config import Config
from service.line.handshake import Announcement
from service.panels import Panel
from service.proof.settings import ProofSettings
from service.station import Station

PLATE = Roi(left=200, top=400, width=1270, height=1270)
FRAME = {"columns": 1670, "rows": 2070, "plate": PLATE}
_SEED = 11


class LimitLine(SimulatedLine):
    """The part `bad-N` has a 7 px point or a 30 x 2 px scratch; `faint-N` the faintest such."""

    def frame_of(self, seed: int, part_id: str) -> SimulatedFrame:
        frame, rng = (
            super().frame_of(seed, part_id),
            np.random.default_rng(zlib.crc32(part_id.encode())),
        )
        if part_id.startswith("good"):
            return frame
        faint, inner = part_id.startswith("faint"), self.plate.box.grown(-60)
        thin = faint or rng.random() < 0.5
        shape = flaws.scratch(30, 2, rng) if thin else flaws.point(flaws.SMALLEST_RATED_PX, rng)
        shape = shape.moved(*rng.integers(inner[:2], inner[2:]).tolist())
        lift = shape.softened(0.45) * np.float32(flaws.LEAST_CONTRAST)
        faintest = flaws.Flaw(shape, np.ones_like(lift), lift)
        frame.flaws = [faintest if faint else flaws.shade(shape, frame.look, rng)]
        return frame


@contextmanager
def _station(
    camera: SimulatedLine, recipe: dict[str, Any], proof: ProofSettings
) -> Iterator[Station]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "plate.toml")).write_text(tomli_w.dumps(recipe))
        config = Config(camera=camera, recipe=str(path), data_dir=Path(folder, "data"), proof=proof)
        with Station(config) as station:
            yield station


def _scan(station: Station, part_id: str, wait_for_probes: bool = True) -> Panel:
    assert station.handshake
    while not station.handshake.ready or (wait_for_probes and station.prover.busy):
        time.sleep(0.005)
    return station.handshake.announce(Announcement(part_id)).verdict.result()


def _drift(
    product: int | None, edges: bool, learning: int, steady: int, step_px: float, faint: bool
) -> bool:
    drift = Defocus(after_plates=learning + steady, px_per_plate=step_px)
    line = LimitLine(
        triggered=True,
        seed=_SEED,
        bad_share=0,
        line_rate_hz=1e6,
        product=product,
        defocus=drift,
        **FRAME,
    )
    recipe = {"roi": PLATE.model_dump(), "plate": {"edges": edges}}
    name = (
        "a new look on each plate" if product is None else f"product {product}"
    ) + ", no edges" * (not edges)
    with _station(line, recipe, ProofSettings(learning_plates=learning)) as station:
        proof, in_force = station.prover.sensitivity, station.changeover.current.recipe
        weak, false_alarm = 0, False
        for number in range(learning + steady):
            _scan(station, f"good-{number}")
            weak += bool(proof.latest and proof.latest.weak)
            false_alarm |= bool(station.prover.notices)
        first: dict[str, float] = {}
        for number in itertools.count(drift.after_plates + 1):
            sigma_px, part_id = drift.sigma_px(number), f"{'faint' if faint else 'bad'}-{number}"
            panel = _scan(station, part_id)
            if proof.dropped:  # Since before this plate.
                first.setdefault("alarm", sigma_px)
                proof.active = False
            if not panel.coverage.healthy:
                first.setdefault("health check", sigma_px)
            if panel.verdict == Verdict.OK:
                sharp = ArrayRows(line.frame_of(_SEED, part_id).pixels())
                if station.inspector.inspect(sharp, in_force).result.verdict != Verdict.OK:
                    first.setdefault("first escape", sigma_px)
            warned_px = min(first.get("alarm", 99), first.get("health check", 99))
            if (warned_px < 99 and "first escape" in first) or "health check" in first:
                break
            if sigma_px == drift.most_px:
                break
        audited = f"{weak} weak plates of {steady}; {proof.audited} tiles audited"
    calm = target(f"{name}, in focus", audited, "no alarm", not false_alarm)
    said = ", ".join(f"{what} at {sigma_px:.2f} px" for what, sigma_px in first.items())
    in_time = warned_px < 99 and warned_px <= first.get("first escape", 99)
    return target(f"{name}, drifting", said, "a warning comes first", in_time) and calm


def _cycle(plates: int, whole: bool) -> bool:
    """Each plate comes while the last one's probes are running."""
    line = SimulatedLine(triggered=True, seed=_SEED, **({} if whole else FRAME))
    seconds: dict[bool, list[float]] = {True: [], False: []}
    said: dict[bool, list[object]] = {True: [], False: []}
    with _station(line, {"roi": line.plate.model_dump()}, ProofSettings()) as station:
        _scan(station, "warm")
        for number, probes in itertools.product(range(plates), (True, False)):
            station.prover.sensitivity.active = probes
            _scan(station, "before")
            time.sleep(0.05)
            panel = _scan(station, f"part-{number}", wait_for_probes=False)
            seconds[probes].append(panel.seconds)
            said[probes].append((panel.verdict, panel.defects, panel.coverage))
        painted = station.prover.sensitivity.painted
    on_s, off_s = statistics.median(seconds[True]), statistics.median(seconds[False])
    same = said[True] == said[False]
    measured = f"{on_s:.3f} s amid {painted} probes, {off_s:.3f} s without; same results: {same}"
    met = same and painted > 0 and on_s <= max(1.02 * off_s, off_s + 0.02)
    return target("median cycle", measured, "within 2% or 20 ms", met)


def _audit(plates: int) -> bool:
    """How near the detector comes to a false miss, on clean plates of many looks."""
    line, recipe = SimulatedLine(bad_share=0, **FRAME), Recipe(name="plate", roi=PLATE)
    scores = []
    with Inspector(load_model()) as inspector:
        screened = inspector.request(recipe, Options())
        dense = replace(screened, screen_threshold=None, least_score=1e-4)
        grid = Grid(PLATE.box, inspector.model.card.tile_px, recipe.overlap_px)
        for number in range(plates):
            pixels = line.frame(_SEED, number).pixels()[..., None]
            for box in grid.bands:
                band = pixels[box.top : box.bottom, box.left : box.right]
                first, second = (
                    inspector.backend.scan(band, grid.lefts, r) for r in (screened, dense)
                )
                for cleared, seen in zip(first, second, strict=True):
                    candidates = seen.result().candidates
                    if cleared.result().candidates is None and candidates is not None:
                        scores.append(float(candidates[:, 4].max(initial=0)))
        least = inspector.model.card.thresholds.review
    said = f"{len(scores)} tiles; 99% score under {np.quantile(scores, 0.99):.3f}, and the highest"
    return target(
        "clean, cleared tiles", f"{said} {max(scores):.3f}", f"under {least}", max(scores) < least
    )


def main(
    products: int = 4,
    first_product: int = 0,
    varied: bool = True,
    edges: bool = True,
    faint: bool = False,
    learning: int = 30,
    steady: int = 30,
    px_per_plate: float = 0.01,
    timed: int = 10,
    whole_frames: bool = True,
    audited_plates: int = 2500,
) -> None:
    """Exits with 1 if a target is missed."""
    looks = [*range(first_product, first_product + products), *[None] * varied]
    met = [_drift(look, edges, learning, steady, px_per_plate, faint) for look in looks]
    if timed:
        met.append(_cycle(timed, whole_frames))
    if audited_plates:
        met.append(_audit(audited_plates))
    sys.exit(not all(met))


if __name__ == "__main__":
    typer.run(main)
