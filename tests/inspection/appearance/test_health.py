import cv2
import numpy as np
import pytest

from inspection.recipes import Recipe
from tests.inspection.appearance.scenes import (
    PLATE,
    WHOLE_IMAGE,
    defocused,
    examine,
    names,
    plate_image,
    recipe_for,
)


def noise(image, sigma):
    return np.random.default_rng(0).normal(90, sigma, image.shape).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (np.zeros_like, "too_dark"),
        (lambda image: image // 6, "too_dark"),
        (lambda image: np.full_like(image, 255), "saturated"),
        (lambda image: cv2.multiply(image, 3), "saturated"),
        (lambda image: np.full_like(image, 90), "no_texture"),
        (lambda image: noise(image, 3), "no_texture"),
        (lambda image: noise(image, 40), "noisy"),
        (lambda image: defocused(image, 2), "blurred"),
        (lambda image: defocused(image, 2.5, noise_sigma=2.5), "blurred"),
        (lambda image: defocused(image, 8, noise_sigma=2.5), "no_texture"),
        (lambda image: cv2.blur(image, (1, 7)), "blurred"),
    ],
)
def test_an_unsound_image_is_a_fault_that_names_its_cause(limits, plate, spoil, code):
    assert names(examine(spoil(plate), limits)) == [code]


def test_a_defocused_frame_is_blurred_under_its_roi(limits, frame):
    assert names(examine(defocused(frame, 2), limits, recipe_for(PLATE))) == ["blurred"]


def test_focus_that_fades_towards_one_side_is_a_fault(limits):
    sharp = plate_image((2000, 1600))
    share = np.linspace(0, 1, 2000)
    fading = (sharp * (1 - share) + defocused(sharp, 6) * share).astype(np.uint8)
    assert names(examine(fading, limits)) == ["no_texture"]


def test_a_recipe_tightens_light_and_focus(limits, plate):
    findings = examine(plate, limits)
    assert findings.light_level == pytest.approx(77, abs=2)
    assert findings.sharpness == pytest.approx(0.24, abs=0.03)

    imaging = {"min_level": 65, "max_level": 90, "min_sharpness": 0.2}
    tight = Recipe(name="tight", imaging=imaging)
    for image, expected in [
        (plate, []),
        (cv2.multiply(plate, 0.75), ["too_dark"]),
        (cv2.multiply(plate, 1.3), ["saturated"]),
        (defocused(plate, 1), ["blurred"]),
    ]:
        assert names(examine(image, limits)) == []
        assert names(examine(image, limits, tight)) == expected


@pytest.mark.parametrize("recipe", [recipe_for(PLATE), WHOLE_IMAGE], ids=["roi", "no roi"])
@pytest.mark.parametrize(("rows", "level"), [(1, 0), (1, 255), (1, 80), (40, 0), (3, 6)])
def test_blank_rows_are_a_fault(limits, frame, recipe, rows, level):
    frame[777 : 777 + rows] = level
    (fault,) = examine(frame, limits, recipe).faults
    assert (fault.code, fault.message) == (
        "blank_rows",
        f"blank rows from row 777 on: {rows} in all",
    )


def test_a_row_that_repeats_is_blank(limits, plate):
    plate[501:541] = plate[500]
    (fault,) = examine(plate, limits).faults
    assert fault.message == "blank rows from row 501 on: 40 in all"
