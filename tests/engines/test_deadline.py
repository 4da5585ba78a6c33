"""A filthy plate against a clock that moves one step at each look, so no test depends on speed."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from engines import deadline, tally
from engines.passage import LIVE_CROPS, Options
from engines.stopwatch import STAGES
from inspection.recipes import Recipe
from inspection.rows import ArrayRows
from tests.engines.stand_ins import perfect
from tests.scenery import dot, plate

WHOLE = Recipe(name="whole")
DOTS = [(x, y) for y in range(50, 1900, 60) for x in range(50, 600, 50)]


@pytest.fixture(scope="module")
def filthy():
    pixels = plate(640, 1900)
    for x, y in DOTS:
        dot(pixels, x, y, 9)
    return ArrayRows(pixels)


@pytest.fixture
def looks(inspector, monkeypatch):
    """Counts the looks at the clock, whose time is that count. Waiting takes no looks."""
    inspector.backend.output = perfect
    counter = itertools.count()
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=counter.__next__))
    monkeypatch.setattr(deadline, "_POLL_S", 600)
    return counter


def codes(result):
    return [fault.code for fault in result.faults]


def test_with_time_enough_all_are_listed_and_the_first_are_pictured(inspector, filthy, looks):
    inspection = inspector.inspect(filthy, WHOLE, Options(deadline_s=1e9))
    assert (len(inspection.result.defects), codes(inspection.result)) == (len(DOTS), [])
    assert 0 < sum(map(bool, inspection.crops)) <= LIVE_CROPS < len(DOTS)
    assert tuple(inspection.stage_s) == STAGES
    assert sum(inspection.stage_s.values()) <= inspection.result.seconds + 0.001
    assert inspection.light_level > 0 < inspection.sharpness


@pytest.mark.parametrize("deadline_s", [10, 40, 200, 700, 1300])
def test_whichever_stage_the_deadline_falls_in_the_work_ends_there_with_ng(
    inspector, filthy, looks, deadline_s
):
    result = inspector.inspect(filthy, WHOLE, Options(deadline_s=deadline_s)).result
    assert (result.verdict, codes(result)) == ("NG", ["deadline"])
    assert next(looks) <= deadline_s + 3
    centres = np.array([np.add(d.box_xyxy[:2], d.box_xyxy[2:]) / 2 for d in result.defects])
    assert np.abs(centres[:, None] - DOTS).max(axis=2).min(axis=1).max() < 3


def test_time_is_kept_back_to_list_what_was_found(inspector, filthy, looks, monkeypatch):
    monkeypatch.setattr(tally, "_STITCHING_S", 20)
    result = inspector.inspect(filthy, WHOLE, Options(deadline_s=5000)).result
    assert (codes(result), result.coverage.complete) == (["deadline"], False)
    assert 100 < len(result.defects) < len(DOTS)


def test_only_a_filthy_plate_gives_way_to_the_next(inspector, filthy, looks):
    options = Options(deadline_s=1e9, in_the_way=lambda: True)
    result = inspector.inspect(filthy, WHOLE, options).result
    assert (result.verdict, codes(result), result.coverage.tiles) == ("NG", ["gave_way"], 1)
    ordinary = inspector.inspect(ArrayRows(dot(plate(640, 1900), 300, 300)), WHOLE, options).result
    assert (ordinary.verdict, ordinary.coverage.complete) == ("NG", True)
