"""Limits from training images, and recipes from good scans."""

import cv2
import numpy as np
import pytest

from inspection.appearance import AppearanceLimits, draft_recipe, learn_limits
from inspection.records import InputError
from inspection.rows import ArrayRows
from tests.inspection.appearance.scenes import examine, names, on_conveyor, plate_image, stained


def unlabelled(images):
    return [(image[..., None], np.zeros(image.shape, bool)) for image in images]


def strip_with_margin(seed):
    image = plate_image((1200, 256), seed=seed)
    image[:, : 100 + 37 * seed] = 255
    return image


def board(seed):
    blobs = cv2.blur(np.random.default_rng(seed).random((400, 400)), (25, 25))
    return np.where(blobs > 0.497, 255, 0).astype(np.uint8)


def test_limits_are_small_and_survive_json(limits):
    text = limits.model_dump_json()
    assert len(text) < 500
    assert AppearanceLimits.model_validate_json(text) == limits


def test_white_margins_are_normal_only_for_a_model_that_learned_them(limits):
    learned = learn_limits(unlabelled(map(strip_with_margin, range(4))))
    unseen = strip_with_margin(6)
    assert names(examine(unseen, learned)) == []
    assert names(examine(unseen, limits)) == ["saturated"]
    unseen[100:160, 700:760] = 255
    assert names(examine(unseen, learned))[0] == "bright_area"


def test_binarised_boards_are_normal_for_their_model_but_a_flat_image_is_not():
    learned = learn_limits(unlabelled(map(board, range(20))))
    assert [names(examine(board(seed), learned)) for seed in range(20, 25)] == [[]] * 5
    for level in (0, 255):
        assert examine(np.full((400, 400), level, np.uint8), learned).faults


def test_a_labelled_defect_is_not_learned_as_normal():
    image, label = plate_image((640, 640)), np.zeros((640, 640), bool)
    image[300:380, 300:380] //= 2
    label[300:380, 300:380] = True
    spoilt = stained(plate_image((640, 640), seed=1), 300, 300, 30, -0.15)
    assert names(examine(spoilt, learn_limits([(image[..., None], label)]))) == ["dark_area"]
    assert names(examine(spoilt, learn_limits(unlabelled([image])))) == []


@pytest.mark.parametrize("images", [[], [np.zeros((20, 900), np.uint8)]])
def test_learning_needs_an_image_to_measure(images):
    with pytest.raises(InputError, match="at least 32 x 32 px"):
        learn_limits(unlabelled(images))


def test_a_drafted_recipe_passes_its_scans_and_notices_dimmer_light(limits, plate):
    scans = [on_conveyor(plate, left, top) for left, top in ((250, 400), (263, 390), (241, 417))]
    recipe = draft_recipe("new", map(ArrayRows, scans))
    assert recipe.roi.box == pytest.approx((218, 368, 1485, 1533), abs=1)
    assert (recipe.plate.width_px, recipe.plate.height_px) == pytest.approx((1203, 1101), abs=1)
    assert [names(examine(scan, limits, recipe)) for scan in scans] == [[]] * 3
    assert names(examine(cv2.multiply(scans[0], 0.7), limits, recipe)) == ["too_dark"]


def test_drafting_names_the_scan_that_shows_no_plate(plate, frame):
    with pytest.raises(InputError, match="scan 2 shows no plate"):
        draft_recipe("new", [ArrayRows(frame), ArrayRows(on_conveyor(plate[:0]))])
    with pytest.raises(InputError, match="at least one scan"):
        draft_recipe("new", [])
