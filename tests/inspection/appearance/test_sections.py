"""A region too long for one section gives what it would give whole."""

import numpy as np
import pytest

from engines.spilling import spilled
from inspection.appearance import Appearance, sections
from inspection.geometry import Box
from inspection.rows import ArrayRows
from tests.inspection.appearance.scenes import (
    CONVEYOR_LEVEL,
    WHOLE_IMAGE,
    chipped,
    defocused,
    examine,
    names,
    plate_image,
    recipe_for,
    stained,
)

PLATE = Box(200, 300, 1000, 6300)
each_recipe = pytest.mark.parametrize(
    "recipe", [recipe_for(PLATE), recipe_for(PLATE, plate={"edges": False}), WHOLE_IMAGE]
)


@pytest.fixture(autouse=True)
def short_sections(monkeypatch):
    """The plate has three, which end at its rows 2048 and 4096, and begin at 1024 and 3072."""
    monkeypatch.setattr(sections, "MOST_ROWS", 5000)
    monkeypatch.setattr(sections, "_SECTION_SHARE", 2048 / 5000)


@pytest.fixture(scope="module")
def clean():
    frame = np.random.default_rng(1).integers(3, 10, (6600, 1200), np.uint8)
    frame[300:6300, 200:1000] = plate_image((800, 6000))
    return frame


@each_recipe
def test_a_good_plate_is_good(limits, clean, recipe):
    assert names(examine(clean, limits, recipe)) == []


@each_recipe
@pytest.mark.parametrize("row", [700, 1324, 1800, 2348, 2850, 3372, 4396, 5900])
def test_a_stain_is_one_anomaly_wherever_it_lies(limits, clean, recipe, row):
    (found,) = examine(stained(clean, 600, row, 40, -0.3), limits, recipe).anomalies
    assert found.kind == "dark_area"
    assert found.box_xyxy.holds(Box(590, row - 10, 610, row + 10))


@each_recipe
@pytest.mark.parametrize("rows", [(1324, 1500), (2200, 2348), (2000, 4500), (1300, 4400)])
def test_a_cover_at_a_sections_end_is_not_taken_for_conveyor(limits, clean, recipe, rows):
    frame = clean.copy()
    frame[slice(*rows)] = np.random.default_rng(2).integers(3, 10, (rows[1] - rows[0], 1200))
    assert names(examine(frame, limits, recipe))


def test_the_middle_section_is_checked_like_the_others(limits, clean):
    recipe, blurred, blank = recipe_for(PLATE), clean.copy(), clean.copy()
    blurred[2400:3300, 200:1000] = defocused(clean[2400:3300, 200:1000], 4, 2.5)
    blank[2800:2803] = CONVEYOR_LEVEL
    assert names(examine(chipped(clean, (200, 2850), 70), limits, recipe)) == ["chipped_edge"]
    assert names(examine(blank, limits, recipe)) == ["blank_rows"]
    assert names(examine(blurred, limits, recipe))


def test_the_plates_length_is_that_of_all_sections(limits, clean):
    recipe = recipe_for(PLATE.grown(100), plate={"width_px": 800, "height_px": 5900})
    (fault,) = examine(clean, limits, recipe).faults
    assert fault.message == "the plate measures 800 x 6000 px, not 800 x 5900"


def test_finished_sections_leave_memory_and_still_make_the_thumbnail(limits, clean):
    rows, maps = ArrayRows(clean), []
    appearance = Appearance(rows, WHOLE_IMAGE, limits, lambda a: maps.append(a) or spilled(a))
    appearance.locate()
    for top in range(0, 6600, 600):
        assert [fault.code for fault in appearance.finish(()).faults] == ["not_surveyed"]
        appearance.survey(Box(0, top, 1200, top + 600), rows.read(top, top + 600))
    assert len(maps) == 4 * 4
    assert names(appearance.finish(())) == []
    picture = appearance.thumbnail()
    assert picture.shape == (1200, 219)
    assert picture[60:1140, 45:175].min() > 40 > picture[:50].max()
