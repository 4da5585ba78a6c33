"""Faults that users of other slicing tools have met, each with its right result here."""

import threading
import time

import numpy as np
import pytest

from engines.pipeline import Options
from inspection.recipes import Recipe
from inspection.rows import ArrayRows
from service.recipes import load_recipe
from tests.engines.stand_ins import nothing, perfect
from tests.scenery import BRIGHT, dot, plate, scratch

WHOLE = Recipe(name="whole")


def inspect(inspector, pixels, recipe=WHOLE, **options):
    return inspector.inspect(ArrayRows(pixels), recipe, Options(**options)).result


def assert_boxes(result, expected):
    assert [defect.kind for defect in result.defects] == [kind for kind, _ in expected]
    for defect, (_, box) in zip(result.defects, expected, strict=True):
        assert defect.box_xyxy == pytest.approx(box, abs=2)


def test_a_scratch_over_four_tiles_is_one_defect(inspector):
    pixels = plate(2400, 640)
    pixels[300:304, 200:2200] = BRIGHT
    result = inspect(inspector, pixels)
    assert_boxes(result, [("line", (200, 300, 2200, 304))])
    assert result.defects[0].length_px == pytest.approx(2000, abs=4)
    assert result.defects[0].width_px == pytest.approx(4, abs=0.7)
    assert result.defects[0].length_mm == pytest.approx(38.2, abs=0.1)


@pytest.mark.parametrize(("rise", "apart", "length"), [(0, 20, 900), (450, 22, 1006)])
def test_parallel_scratches_20_px_apart_are_two_defects(inspector, rise, apart, length):
    pixels = plate(1270, 640)
    for top in (80, 80 + apart):
        scratch(pixels, (200, top), (1100, top + rise))
    result = inspect(inspector, pixels)
    assert [defect.kind for defect in result.defects] == ["line", "line"]
    assert [d.length_px for d in result.defects] == pytest.approx([length] * 2, rel=0.02)


@pytest.mark.parametrize(("x", "y"), [(635, 300), (640, 300), (300, 630), (635, 635), (640, 640)])
def test_a_dot_on_a_seam_is_one_defect(inspector, x, y):
    result = inspect(inspector, dot(plate(1270, 1270), x, y))
    assert_boxes(result, [("point", (x - 3, y - 3, x + 4, y + 4))])


def test_a_dot_inside_a_diagonal_scratchs_box_is_a_second_defect(inspector):
    pixels = dot(scratch(plate(640, 640), (100, 100), (500, 500)), 350, 250)
    result = inspect(inspector, pixels)
    assert_boxes(result, [("line", (99, 99, 502, 502)), ("point", (347, 247, 354, 254))])
    assert result.defects[0].length_px == pytest.approx(568, abs=6)
    assert result.defects[0].width_px < 5


@pytest.mark.parametrize(("wh", "tiles"), [((641, 641), 4), ((1271, 640), 3), ((300, 200), 1)])
def test_odd_sizes_are_covered_whole_with_nothing_in_the_padding(inspector, wh, tiles):
    good = inspect(inspector, plate(*wh), dense=True)
    assert (good.verdict, good.defects) == ("OK", ())
    assert (good.coverage.rows, good.coverage.tiles_to_detector) == (wh[1], tiles)
    x, y = wh[0] - 9, wh[1] - 9
    bad = inspect(inspector, dot(plate(*wh), x, y))
    assert_boxes(bad, [("point", (x - 3, y - 3, x + 4, y + 4))])


def test_a_defect_in_tile_638_is_found_once_at_its_exact_place(inspector):
    frame = np.full((25000, 16384), 6, np.uint8)
    surface = plate(1129, 18064)
    frame[3468:21532, 1418:14966] = np.tile(np.hstack((surface, surface[:, ::-1])), 6)
    inspector.backend.output = perfect
    result = inspect(inspector, dot(frame, 14941, 21507, 9), load_recipe("lgp-17"))
    assert_boxes(result, [("point", (14937, 21503, 14946, 21512))])
    assert (result.verdict, result.coverage.rows, result.coverage.tiles) == ("NG", 18064, 638)


def test_a_good_panel_after_a_bad_one_is_ok(inspector):
    assert inspect(inspector, dot(plate(640, 640), 500, 500)).verdict == "NG"
    assert inspect(inspector, plate(640, 640)).verdict == "OK"
    assert inspect(inspector, plate(300, 200), dense=True).verdict == "OK"


def test_400_dots_in_one_tile_are_all_listed(inspector):
    pixels = plate(640, 640)
    for index in range(400):
        dot(pixels, 20 + index % 20 * 31, 20 + index // 20 * 31, 9)
    result = inspect(inspector, pixels)
    assert (result.verdict, len(result.defects)) == ("NG", 400)


def test_an_overflowing_candidate_list_is_never_ok(inspector):
    inspector.backend.output = lambda _: np.tile(np.float32([5, 5, 15, 15, 0.99, 0]), (9000, 1))
    lenient = Recipe(name="lenient", sizes={"point": {"ignore_up_to": {"length_mm": 1}}})
    result = inspect(inspector, plate(640, 640), lenient)
    assert (result.verdict, result.coverage.tiles_overflowed) == ("ERROR", 1)
    assert [fault.code for fault in result.faults] == ["overflow"]


def test_listing_every_score_leaves_a_good_tile_ok(inspector):
    assert inspect(inspector, plate(640, 640), min_score=0).verdict == "OK"


def test_a_noisy_first_tile_does_not_hide_a_later_defect(inspector):
    noise = np.random.default_rng(0).uniform(0, 300, (4000, 2))
    crowd = np.hstack((noise, noise + 9, np.tile((0.02, 0), (4000, 1)))).astype(np.float32)
    inspector.backend.output = lambda tile: perfect(tile) if tile.max() > 200 else crowd
    result = inspect(inspector, dot(plate(1270, 640), 1000, 300), min_score=0.01)
    assert result.verdict == "NG"
    assert max(result.defects, key=lambda d: d.score).box_xyxy == pytest.approx(
        (997, 297, 1004, 304), abs=2
    )


def test_a_stuck_back_end_gives_error_and_then_recovers(inspector):
    stuck = threading.Event()
    inspector.backend.output = lambda tile: stuck.wait() and nothing(tile)
    late = inspect(inspector, plate(2560, 2560), deadline_s=time.monotonic() + 0.02)
    stuck.set()
    assert (late.verdict, [fault.code for fault in late.faults]) == ("ERROR", ["deadline"])
    assert late.coverage.tiles < late.coverage.tiles_expected
    assert inspect(inspector, plate(640, 640)).verdict == "OK"


@pytest.mark.parametrize(
    "output",
    [
        np.full((100, 6), np.nan, np.float32),
        np.zeros((100, 6), np.float32),
        np.float32([[np.inf, 0, 9, 9, 0.001, 0]]),
    ],
)
def test_a_back_end_that_returns_nan_or_zeros_gives_error(inspector, output):
    inspector.backend.output = lambda _: output
    result = inspect(inspector, plate(640, 640))
    assert (result.verdict, [fault.code for fault in result.faults]) == ("ERROR", ["backend"])
