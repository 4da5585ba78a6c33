"""What the metrics say after a known series of panels."""

import math
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import generate_latest

from benchmarks.scraping import samples, value
from engines.pipeline import Inspection
from inspection.geometry import Box
from inspection.results import Coverage, Defect, Fault, Provenance
from service.metrics import Metrics
from service.panels import Panel

NAME = 'line "7" \\ 东'
LINE = Provenance(
    model="m",
    model_sha256="0",
    recipe="a",
    recipe_sha256="0",
    backend="openvino",
    dense=False,
    simulated_camera=True,
    simulated_model=True,
)
PLATE = Box(1418, 3468, 14966, 21532)


class Scraped(Metrics):
    def __init__(self, budget_s=12):
        super().__init__(None, budget_s, LINE, lambda: True, NAME, ("store",))

    @property
    def text(self):
        return generate_latest(self.registry).decode()

    def __call__(self, name, **labels):
        return value(self.text, f"aoi_{name}", station=NAME, **labels)

    def after(self, *panels):
        for each in panels:
            self.count_verdict(each)
        return self


def panel(verdict="NG", places=(), plate=PLATE, recipe="a", healthy=True, **fields):
    """`places` are in pixels from the plate's corner."""
    sizes = dict.fromkeys(("length_px", "width_px", "length_mm", "width_mm"), 1)
    boxes = [Box(x, y, x, y).grown(5).moved(plate.left, plate.top) for x, y in places]
    counts = {"rows": 1, "rows_expected": 1, "tiles": 638, "tiles_expected": 638}
    return Panel(
        id=1,
        origin="line",
        started_at=datetime.now(UTC),
        finished_at=datetime.now(UTC),
        verdict=verdict,
        reasons=(),
        seconds=1,
        defects=[Defect(kind="point", score=1, box_xyxy=b, outlined=True, **sizes) for b in boxes],
        coverage=Coverage(**counts, tiles_to_detector=14, region_xyxy=plate, healthy=healthy),
        provenance=LINE.model_copy(update={"recipe": recipe}),
        **fields,
    )


def scan(metrics, stored_s, arrived=25_000, fault=None, **seen):
    rows = SimpleNamespace(
        first_row_s=100, last_row_s=101.25, height=25_000, arrived=arrived, fault=fault
    )
    metrics.measure_scan(rows, Inspection(panel(), **seen), stored_s)


def test_no_series_appears_later_than_the_start():
    metrics, fault = Scraped(), Fault(code="store", message="")
    before = [line.rpartition(" ")[0] for line in metrics.text.splitlines()]
    assert math.isnan(metrics("light_level_ratio"))  # Zero would be a dead lamp.
    metrics.after(panel("OK"), panel("NG", [(9, 9)]), panel("ERROR", faults=[fault]))
    metrics.count_upload(panel("REVIEW"))
    scan(metrics, 102, light_level=80, sharpness=0.2, stage_s={"detect": 0.5})
    assert [line.rpartition(" ")[0] for line in metrics.text.splitlines()] == before


def test_a_panel_counts_once_for_each_cause_and_an_upload_is_not_the_lines():
    faults = [Fault(code="blurred", message=zone) for zone in "ab"]
    metrics = Scraped().after(panel("OK"), panel("ERROR", faults=faults))
    metrics.count_upload(panel("NG", [(9, 9)]))
    counts = {s.labels["verdict"]: s.value for s in samples(metrics.text, "aoi_panels_total")}
    assert counts == {"OK": 1, "NG": 0, "REVIEW": 0, "ERROR": 1}
    assert metrics("uploads_total", verdict="NG") == 1
    assert metrics("panel_faults_total", code="blurred") == 1
    assert (metrics("tiles_total"), metrics("detector_tiles_total")) == (1276, 28)
    assert (metrics("consecutive_ng_panels"), metrics("repeated_defect_panels")) == (0, 0)


def test_a_scan_gives_times_light_and_lost_rows():
    metrics = Scraped(budget_s=30)
    scan(metrics, 101.5, light_level=51, sharpness=0.25, stage_s={"detect": 0.5})
    assert (metrics("light_level_ratio"), metrics("sharpness_ratio")) == (0.2, 0.25)
    scan(metrics, 131, arrived=24_000, fault=Fault(code="frame_gap", message=""))
    scan(metrics, 125, arrived=100)  # Judged early, while its rows were still arriving.
    assert [metrics("cycle_seconds_bucket", le=le) for le in ("24.0", "30.0", "+Inf")] == [1, 2, 3]
    assert metrics("verdict_delay_seconds_bucket", le="0.25") == 1
    assert metrics("stage_seconds_sum", stage="detect") == 0.5
    assert (metrics("late_panels_total"), metrics("lost_rows_total")) == (1, 1000)
    assert math.isnan(metrics("light_level_ratio"))


def test_the_info_follows_the_recipe():
    metrics = Scraped()
    metrics.line = LINE.model_copy(update={"recipe": "b"})
    assert metrics("station_info") == metrics("station_info", recipe="b", dense="false") == 1


@pytest.mark.parametrize(
    ("verdicts", "ng", "errors"),
    [
        ("NG NG NG", 3, 0),
        ("NG NG OK NG", 1, 0),
        ("NG REVIEW NG ERROR NG", 3, 0),
        ("ERROR NG ERROR ERROR", 1, 2),
        ("NG ERROR OK", 0, 0),
    ],
)
def test_runs_of_verdicts(verdicts, ng, errors):
    metrics = Scraped().after(*map(panel, verdicts.split()))
    assert (metrics("consecutive_ng_panels"), metrics("consecutive_error_panels")) == (ng, errors)


def test_one_cavity_of_four_is_found_wherever_the_plate_lies_and_is_then_forgotten():
    rng, metrics = np.random.default_rng(1), Scraped()
    for number in range(16):
        place = np.array([3387, 13548]) + rng.integers(-30, 30, 2)
        places = [place.tolist()] * (number % 4 == 0) + rng.integers(0, 13_000, (3, 2)).tolist()
        metrics.after(panel("NG", places, PLATE.moved(*rng.integers(-900, 900, 2).tolist())))
    assert metrics("repeated_defect_panels") == 4
    place = [metrics("repeated_defect_position_ratio", axis=a) for a in ("across", "along")]
    assert place == pytest.approx([0.25, 0.75], abs=0.003)
    assert metrics.after(*[panel("OK")] * 5)("repeated_defect_panels") == 3
    assert metrics.after(*[panel("OK")] * 15)("repeated_defect_panels") == 0


@pytest.mark.parametrize(
    "panels",
    [
        [panel(places=[(500, 500), (510, 500), (500, 510), (510, 510)])],
        [panel(places=[(500, 500)], part_id="rescanned")] * 4,
        [panel(places=[(500, 500)], recipe=recipe) for recipe in "aaab"],
        [panel(places=[(500, 500)], healthy=healthy) for healthy in (True, False, False, False)],
        [panel(places=[(500, 500 + 80 * step)]) for step in range(4)],
    ],
    ids=["a cluster", "rescans", "another product", "unhealthy images", "only the column"],
)
def test_what_is_no_repeat(panels):
    assert Scraped().after(*panels)("repeated_defect_panels") == 1


@pytest.mark.parametrize(("defects", "panels"), [(8, 500), (32, 100), (3000, 5)])
def test_scattered_defects_do_not_reach_the_alert(defects, panels):
    rng, metrics, most = np.random.default_rng(2), Scraped(), 0
    for _ in range(panels):
        metrics.after(panel(places=rng.integers(0, (13_548, 18_064), (defects, 2)).tolist()))
        count = metrics.registry.get_sample_value("aoi_repeated_defect_panels", {"station": NAME})
        most = max(most, count)
    assert most < 4
