"""Fills a data folder with made-up panels, quickly: for benchmarks of the store and the console."""

import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from engines.model import load_model
from inspection.geometry import Box
from inspection.results import Anomaly, Coverage, Defect, Fault, Provenance, Verdict
from inspection.rules import judge
from service.config import DATABASE
from service.panels import NewPanel
from service.recipes import load_recipe
from service.store import tallies
from service.store.database import Database
from service.store.tables import microseconds

PERIOD = timedelta(seconds=5)
LOT_SIZE = 2000
_PLATE = Box(1418, 3468, 14966, 21532)
_SHARES = {Verdict.OK: 90, Verdict.NG: 8, Verdict.REVIEW: 1.8, Verdict.ERROR: 0.2}
FILTHY_EVERY = 20_000
_MODEL, _RECIPE = load_model(), load_recipe("lgp-17")
_THRESHOLDS = _MODEL.card.thresholds
_TIME = datetime(2001, 2, 3, tzinfo=UTC)


def part_id(number: int) -> str:
    return f"P{number:08}"


def lot(number: int) -> str:
    return f"LOT-{number // LOT_SIZE:04}"


def fill(data_dir: Path, count: int, seed: int = 1) -> datetime:
    """Make a database whose panels end now, and give the time of its first.

    They pass for the bundled model's, judged by `lgp-17`. One panel in 50 is a rescan, one in 200
    an upload, and one in 20,000 has 3,000 defects.
    """
    rng = random.Random(seed)
    verdicts = rng.choices(list(_SHARES), list(_SHARES.values()), k=2000)
    usual = [(verdict, _template(rng, verdict, rng.randint(1, 8))) for verdict in verdicts]
    filthy = Verdict.NG, _template(rng, Verdict.NG, 3000)
    first = datetime.now(UTC) - count * PERIOD

    def row(number: int) -> tuple[object, ...]:
        verdict, template = rng.choice(usual) if (number + 1) % FILTHY_EVERY else filthy
        rescan, at = number % 50 == 49, first + number * PERIOD
        origin = "upload" if number % 200 == 100 else "line"
        labels = part_id(number - rescan), lot(number), origin
        times = (time.isoformat().replace("+00:00", "Z") for time in (at, at + PERIOD / 4))
        return *labels, verdict.value, microseconds(at), template % (*labels, *times), 1 + rescan

    data_dir.mkdir(mode=0o700, parents=True)
    rows = map(row, range(count))
    with closing(Database(data_dir / DATABASE)) as database:
        while batch := list(islice(rows, 50_000)):
            with database.writing() as connection:
                connection.exec_driver_sql(
                    "INSERT INTO panels (part_id, lot, origin, verdict, started_us, record, "
                    "attempt) VALUES (?, ?, ?, ?, ?, ?, ?)",
                    batch,
                )
                tallies.catch_up(connection)
    return first


def _template(rng: random.Random, verdict: Verdict, most_defects: int) -> str:
    """A record's JSON, with `%s` for its part ID, lot, origin, start and finish."""
    count, weak = most_defects * (verdict == Verdict.NG), rng.choice((0, 0, 0, 1, 2))
    defects = tuple(_defect(rng, _THRESHOLDS.reject, 1) for _ in range(count))
    candidates = tuple(_defect(rng, 0.3, 0.99 * _THRESHOLDS.review) for _ in range(weak))
    stain = Anomaly(kind="dark_area", box_xyxy=_defect(rng, 0, 1).box_xyxy, detail="a stain")
    anomalies = (stain,) * (verdict == Verdict.REVIEW)
    faults = (Fault(code="frame_gap", message="rows were lost"),) * (verdict == Verdict.ERROR)
    coverage = Coverage(
        rows=_PLATE.height,
        rows_expected=_PLATE.height,
        tiles=638,
        tiles_expected=638,
        tiles_to_detector=count + weak,
        region_xyxy=_PLATE,
        healthy=not faults,
    )
    record = NewPanel(
        **judge(defects, anomalies, faults, coverage, _RECIPE, _THRESHOLDS)._asdict(),
        part_id="%s",
        lot="%s",
        origin="line",
        started_at=_TIME,
        finished_at=_TIME,
        seconds=round(rng.uniform(1.3, 1.7), 4),
        defects=defects,
        anomalies=anomalies,
        faults=faults,
        candidates=candidates,
        candidates_from=0.3,
        crops_xyxy=tuple(defect.box_xyxy.grown(32) for defect in defects),
        coverage=coverage,
        provenance=Provenance(
            model=_MODEL.card.name,
            model_sha256=_MODEL.sha256,
            recipe=_RECIPE.name,
            recipe_sha256=_RECIPE.sha256,
            backend="openvino",
            dense=False,
            simulated_camera=True,
            simulated_model=True,
        ),
    )
    text = record.model_dump_json().replace("2001-02-03T00:00:00Z", "%s")
    return text.replace('"origin":"line"', '"origin":"%s"')


def _defect(rng: random.Random, least_score: float, most_score: float) -> Defect:
    kind = rng.choice(["point", "point", "line"])
    width = rng.randint(7, 20) if kind == "point" else rng.randint(2, 6)
    length = width if kind == "point" else rng.randint(40, 600)
    left = rng.randrange(_PLATE.left, _PLATE.right - length)
    top = rng.randrange(_PLATE.top, _PLATE.bottom - width)
    return Defect(
        kind=kind,
        score=rng.uniform(least_score, most_score),
        box_xyxy=Box(left, top, left + length, top + width),
        length_px=length,
        width_px=width,
        length_mm=round(length * 0.0191, 3),
        width_mm=round(width * 0.0191, 3),
        outlined=True,
    )
