"""The flat field, and the size of a target."""

import cv2
import numpy as np
import pytest

from camera.flat_field import Corrector, FlatField, load_flat_field, measure_flat_field
from camera.target import target_size_px
from inspection.records import InputError
from inspection.rows import ArrayRows

RNG = np.random.default_rng(0)
DARK = RNG.integers(2, 9, 600)
RESPONSE = (1 - 0.4 * np.linspace(-1, 1, 600) ** 2) * RNG.normal(1, 0.02, 600)


def scan(light, rows=100):
    noise = np.random.default_rng(1).normal(0, 1, (rows, 600))
    return np.rint(DARK + light * RESPONSE + noise).clip(0, 255).astype(np.uint8)


def test_correction_subtracts_then_scales_and_never_wraps_round():
    pixels = np.tile(np.array([5, 110, 200, 101], np.uint8), (70, 1))
    Corrector(FlatField(dark=(10, 10, 0, 0), gain=(1, 1.5, 2, 0.33))).correct(pixels)
    assert pixels.tolist() == [[0, 150, 255, 33]] * 70


def test_an_even_grey_comes_out_even_and_unlit_ends_are_left_alone():
    lit = np.arange(600) >= 20
    field = measure_flat_field(ArrayRows(scan(0)), ArrayRows(scan(200 * lit)))
    grey = scan(100)
    assert np.ptp(grey.mean(axis=0)[20:]) > 35
    Corrector(field).correct(grey)
    assert np.ptp(grey.mean(axis=0)[20:]) < 1.5
    assert set(field.gain[:20]) == {1}


@pytest.mark.parametrize(
    ("dark", "white", "words"),
    [
        (scan(200), scan(0), "are they swapped"),
        (scan(0), scan(300), "white scan is saturated"),
        (scan(0), scan(np.where(np.arange(600) // 5 == 60, 120, 200)), "streak at column 300"),
        (scan(0, rows=8), scan(200), "needs 32 rows or more, not 8"),
        (scan(0)[:, :500], scan(200), "500 columns, but the white one has 600"),
    ],
)
def test_scans_that_would_give_a_wrong_flat_field_are_refused(dark, white, words):
    with pytest.raises(InputError, match=words):
        measure_flat_field(ArrayRows(dark), ArrayRows(white))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"dark": [0], "gain": [1]}', "has 1 columns, not 2"),
        ('{"dark": [0, 0], "gain": [1, 0]}', "gain.1: Input should be greater than 0"),
        ('{"dark": [0], "gain": [1, 1]}', "dark has 1 columns, but gain has 2"),
        ("", "not valid JSON"),
    ],
)
def test_a_flat_field_file_that_does_not_fit_is_refused(tmp_path, text, words):
    (tmp_path / "flat.json").write_text(text)
    with pytest.raises(InputError, match=words):
        load_flat_field(tmp_path / "flat.json", 2)


def target(turn_deg=0, inside=180, outside=10, left=200):
    """A blurred, noisy rectangle of 1200.5 x 800.25 px."""
    x, y = np.arange(1600, dtype=np.float32), np.arange(1100, dtype=np.float32)[:, None]
    cover = (x - left).clip(0, 1) * (left + 1201.5 - x).clip(0, 1)
    cover = cover * (y - 150).clip(0, 1) * (951.25 - y).clip(0, 1)
    turn = cv2.getRotationMatrix2D((800, 550), turn_deg, 1)
    cover = cv2.GaussianBlur(cv2.warpAffine(cover, turn, (1600, 1100)), (0, 0), 1.5)
    noise = np.random.default_rng(2).integers(-3, 4, cover.shape, np.int8)
    return np.rint(outside + (inside - outside) * cover + noise).astype(np.uint8)


@pytest.mark.parametrize("keys", [{}, {"turn_deg": 0.5}, {"inside": 30, "outside": 200}])
def test_a_target_is_measured_to_a_fraction_of_a_pixel(keys):
    assert target_size_px(target(**keys)) == pytest.approx((1200.5, 800.25), abs=0.2)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"turn_deg": 3}, "turned by 3.0 degrees"),
        ({"left": 500}, "reaches the edge"),
        ({"inside": 10}, "no target stands out"),
    ],
)
def test_a_target_that_cannot_be_measured_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        target_size_px(target(**keys))


def test_a_round_target_is_refused():
    with pytest.raises(InputError, match="not a rectangle"):
        target_size_px(cv2.circle(np.zeros((400, 400), np.uint8), (200, 200), 150, 200, -1))
