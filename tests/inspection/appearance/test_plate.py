"""Is this the recipe's plate, and is all of it in the region?"""

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from inspection.appearance import Appearance
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.rows import ArrayRows
from tests.inspection.appearance.scenes import (
    FRAME_WH,
    PLATE,
    WHOLE_IMAGE,
    chipped,
    examine,
    names,
    on_conveyor,
    recipe_for,
    stained,
)

RECIPE = recipe_for(PLATE)
ROOMY = recipe_for(PLATE.grown(40), plate={"width_px": 1203, "height_px": 1101})
with_and_without_roi = pytest.mark.parametrize(
    "recipe", [RECIPE, ROOMY, WHOLE_IMAGE], ids=["roi", "roomy roi", "no roi"]
)


def turned(frame, degrees):
    matrix = cv2.getRotationMatrix2D((851, 950), degrees, 1)
    return cv2.warpAffine(frame, matrix, FRAME_WH, flags=cv2.INTER_NEAREST, borderValue=6)


@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (1, -1), (37, 5), (-250, -300), (247, 310)])
def test_the_region_follows_the_plate(limits, plate, dx, dy):
    frame = on_conveyor(plate, 250 + dx, 400 + dy)
    region = Appearance(ArrayRows(frame), RECIPE, limits).locate()
    assert region == (250 + dx, 400 + dy, 1453 + dx, 1501 + dy)
    assert names(examine(frame, limits, RECIPE)) == []


@pytest.mark.parametrize(("dx", "dy"), [(80, 0), (-80, 0), (0, 80), (0, -80)])
def test_a_plate_beyond_the_allowed_shift_is_a_fault(limits, plate, dx, dy):
    recipe = recipe_for(PLATE, plate={"max_shift_px": 50})
    frame = on_conveyor(plate, 250 + dx, 400 + dy)
    assert names(examine(frame, limits, recipe)) == ["plate_outside"]


@pytest.mark.parametrize(
    "roi",
    [Box(250, 400, 1100, 1200), Box(250, 400, 1453, 1495), Box(650, 800, 1050, 1200)],
    ids=["same corner", "six rows short", "in the plate's middle"],
)
def test_a_plate_larger_than_the_roi_is_a_fault(limits, frame, roi):
    assert names(examine(frame, limits, recipe_for(roi))) == ["plate_outside"]


def test_a_slightly_wider_plate_widens_the_region(limits, frame):
    recipe = recipe_for(Box(250, 400, 1443, 1501))
    assert Appearance(ArrayRows(frame), recipe, limits).locate() == (250, 400, 1453, 1501)
    assert names(examine(frame, limits, recipe)) == []


@pytest.mark.parametrize(
    ("rows", "columns", "expected"),
    [(1101, 1170, ["plate_size"]), (600, 1203, ["plate_size"]), (1093, 1195, [])],
)
def test_a_plate_must_be_of_the_recipes_size(limits, plate, rows, columns, expected):
    assert names(examine(on_conveyor(plate[:rows, :columns]), limits, RECIPE)) == expected


def test_an_empty_conveyor_is_no_plate(limits, plate):
    assert names(examine(on_conveyor(plate[:0]), limits, RECIPE)) == ["no_plate"]


@pytest.mark.parametrize("degrees", [-1.5, 0.7])
def test_a_turned_plate_needs_room_in_its_roi(limits, frame, degrees):
    assert names(examine(turned(frame, degrees), limits, RECIPE)) == ["plate_outside"]
    assert names(examine(turned(frame, degrees), limits, ROOMY)) == []
    assert names(examine(turned(frame, degrees), limits)) == []


def test_a_window_on_a_larger_surface_has_no_edges(limits, plate):
    recipe = recipe_for(Box(100, 300, 900, 1000), plate={"edges": False})
    assert names(examine(stained(plate, 500, 100, 30, -0.3), limits, recipe)) == []
    assert names(examine(stained(plate, 500, 600, 30, -0.3), limits, recipe)) == ["dark_area"]


@with_and_without_roi
@pytest.mark.parametrize(
    ("x", "y", "legs_px"),
    [(250, 400, 30), (1452, 400, 400), (1452, 1500, 30), (250, 1500, 90), (250, 900, 16)],
)
def test_a_chip_is_found_where_it_is(limits, frame, recipe, x, y, legs_px):
    findings = examine(chipped(frame, (x, y), legs_px), limits, recipe)
    assert findings.faults == ()
    chip = findings.anomalies[0]
    assert chip.kind == "chipped_edge"
    assert (chip.box_xyxy & Box(x, y, x, y).grown(20)).area


@with_and_without_roi
@pytest.mark.parametrize("level", [0, 6, 80, 255])
@pytest.mark.parametrize("part", [np.s_[:, :850], np.s_[950:]], ids=["left", "bottom"])
def test_a_half_covered_frame_is_a_fault(limits, frame, recipe, level, part):
    frame[part] = level
    assert examine(frame, limits, recipe).faults


def test_a_black_cover_over_one_edge_is_not_taken_for_the_conveyor(limits, frame):
    frame[:, :330] = 0
    assert names(examine(frame, limits)) == ["too_dark"]


@pytest.mark.parametrize("recipe", [RECIPE, WHOLE_IMAGE], ids=["roi", "no roi"])
def test_a_piece_of_another_plate_is_reported(limits, frame, plate, recipe):
    frame[1620:, 500:900] = plate[:280, :400]
    findings = examine(frame, limits, recipe)
    assert names(findings) == ["stray_object"]
    assert findings.anomalies[0].box_xyxy.iou(Box(500, 1620, 900, 1900)) > 0.6


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"plate": {"width_px": 10}}, "plate needs an roi"),
        ({"roi": RECIPE.roi, "plate": {"width_px": 1204}}, "1204 x 1101 px does not fit"),
        ({"imaging": {"min_level": 90, "max_level": 60}}, "must be below max_level"),
    ],
)
def test_a_recipe_that_no_plate_could_meet_is_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        Recipe(name="test", **fields)
