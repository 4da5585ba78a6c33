"""Spoilt plates that come close to looking good."""

import cv2
import numpy as np
import pytest

from camera.simulator import surface
from tests.inspection.appearance.scenes import PLATE, chipped, examine, names, recipe_for


@pytest.mark.parametrize("smear_wh", [(1, 30), (20, 1)])
def test_motion_blur_along_one_axis_is_a_fault(limits, plate, smear_wh):
    noise = 2.5 * surface.sensor_noise(plate.shape, np.random.default_rng(0))
    smeared = surface.to_pixels(cv2.blur(plate.astype(np.float32), smear_wh) + noise)
    assert names(examine(smeared, limits)) == ["blurred"]


def test_rows_that_repeat_for_less_than_a_defects_size_are_blank(limits, plate):
    plate[500:504] = plate[499]
    assert names(examine(plate, limits)) == ["blank_rows"]


def test_a_cover_on_both_sides_is_no_conveyor(limits, plate):
    plate[:, :300] = plate[:, -300:] = 0
    assert examine(plate, limits).faults


@pytest.mark.parametrize("corner", [(PLATE.left, PLATE.top), (PLATE.right, PLATE.bottom)])
def test_a_small_chip_is_found_when_the_roi_fits_the_plate_exactly(limits, frame, corner):
    assert names(examine(chipped(frame, corner, 20), limits, recipe_for(PLATE))) == ["chipped_edge"]


@pytest.mark.parametrize(("depth", "length", "level"), [(16, 700, 6), (12, 400, 6), (16, 300, 255)])
def test_a_long_strip_of_damage_along_an_edge_is_found(limits, frame, depth, length, level):
    frame[PLATE.top : PLATE.top + length, PLATE.left : PLATE.left + depth] = level
    assert "chipped_edge" in names(examine(frame, limits, recipe_for(PLATE)))
