"""Whether a pass of a golden plate shows what is known to be on it."""

from datetime import UTC, datetime

import pytest

from inspection.geometry import Box
from inspection.recipes import Recipe, Thresholds
from inspection.records import InputError
from inspection.results import Coverage, Defect, Provenance
from service.panels import Panel
from service.proof.plates import GoldenPlate, Registration

RECIPE = Recipe(name="r", mm_per_px={"across": 0.02, "along": 0.02})
MADE_BY = Provenance(
    **dict.fromkeys(("model", "model_sha256", "recipe", "recipe_sha256", "backend"), "r"),
    **dict.fromkeys(("dense", "simulated_camera", "simulated_model"), False),
)


def speck(x, y, px=10, kind="point", score=0.9):
    sizes = {"length_px": px, "width_px": px, "length_mm": px / 50, "width_mm": px / 50}
    return Defect(
        kind=kind, score=score, box_xyxy=Box(x, y, x + px, y + px), outlined=True, **sizes
    )


def panel(*defects, corner=0, healthy=True, origin="line"):
    counts = dict.fromkeys(("rows", "tiles", "rows_expected", "tiles_expected"), 1)
    region = Box(0, 0, 5000, 5000).moved(corner, corner)
    return Panel(
        **dict.fromkeys(("started_at", "finished_at"), datetime.now(UTC)),
        id=1,
        origin=origin,
        reasons=(),
        seconds=1,
        provenance=MADE_BY,
        verdict="NG" if defects else "OK" if healthy else "ERROR",
        defects=defects,
        coverage=Coverage(**counts, region_xyxy=region, healthy=healthy),
    )


def golden(expect, first, **more):
    given = Registration(name="g", expect=expect, panel_id=1, **more)
    return GoldenPlate.registered(given, first, RECIPE, Thresholds(review=0.5, reject=0.7))


BAD = golden("bad", panel(speck(1000, 1000), speck(1080, 1000), speck(9, 9, score=0.6)))


@pytest.mark.parametrize(
    ("now", "found", "reason"),
    [
        (panel(speck(1000, 1000), speck(1080, 1000), speck(3000, 50)), (True, True), None),
        (panel(speck(1300, 1300), speck(1380, 1300), corner=300), (True, True), None),
        # The first is nearest to what only the second can be.
        (panel(speck(990, 1000, 12), speck(910, 1000, 8)), (True, True), None),
        (panel(speck(1040, 1000)), (True, False), "at (21.7, 20.1) mm was not found"),
        (panel(speck(1000, 1101), speck(1080, 1101)), (False, False), "was not found"),
        (panel(speck(1000, 1000), speck(1180, 1000, 14)), (True, False), "was not found"),
        (panel(speck(1000, 1000, 14)), (False, False), "shows as a point of 0.28 x 0.280 mm"),
        (panel(speck(1000, 1000, kind="line")), (False, False), "shows as a line"),
    ],
)
def test_each_known_defect_needs_one_of_its_own_at_its_place_and_size(now, found, reason):
    check = BAD.check(now, RECIPE)
    assert (check.found, check.passed) == (found, reason is None)
    assert reason is None or reason in check.reasons[0]


def test_a_good_plate_must_be_ok_under_its_own_recipe():
    good = golden("good", panel())
    assert good.check(panel(), RECIPE).passed
    assert good.check(panel(speck(9, 9)), RECIPE).reasons == ("its verdict was NG, not OK",)
    assert not good.check(panel(healthy=False), RECIPE).passed
    assert not good.check(panel(), Recipe(name="other")).passed


@pytest.mark.parametrize(
    ("expect", "first", "more", "cause"),
    [
        ("bad", panel(), {}, "is OK; a bad plate must be NG"),
        ("good", panel(speck(9, 9)), {}, "is NG; a good plate must be OK"),
        ("bad", panel(speck(9, 9), healthy=False), {}, "not fully inspected"),
        ("good", panel(origin="upload"), {}, "but upload"),
        ("bad", panel(speck(9, 9)), {"defects": (1,)}, "has 1 defects"),
        ("bad", panel(speck(9, 9)), {"defects": ()}, "choose 1 to 50"),
    ],
)
def test_a_panel_that_cannot_be_golden_is_refused(expect, first, more, cause):
    with pytest.raises(InputError, match=cause):
        golden(expect, first, **more)
