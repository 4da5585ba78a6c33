import numpy as np
import pytest

from inspection.geometry import Box
from inspection.measuring import measure_box, measure_outline
from inspection.outlines import Outline
from inspection.recipes import Scale

PIXELS = Scale(across=1, along=1)


def outline(inside, size):
    y, x = np.mgrid[:size, :size] - (size - 1) / 2
    rows, columns = np.nonzero(inside(x, y))
    xy = np.stack((columns, rows), axis=1).astype(np.int32) + 17_000
    return Outline(xy, np.ones(len(xy), np.float32))


def bar(length, width, angle_deg):
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return outline(
        lambda x, y: (abs(x * cos + y * sin) < length / 2) & (abs(y * cos - x * sin) < width / 2),
        length + 10,
    )


@pytest.mark.parametrize("angle_deg", [0, 7, 30, 44, 90, 120])
@pytest.mark.parametrize(("length", "width"), [(40, 6), (300, 2), (1700, 4)])
def test_a_scratch_measures_the_same_at_any_angle(length, width, angle_deg):
    measured = measure_outline(bar(length, width, angle_deg), PIXELS)
    assert measured.length == pytest.approx(length, rel=0.01, abs=2.5)
    assert measured.width == pytest.approx(width, abs=0.4)


def test_a_bent_scratch_is_measured_along_its_course():
    half_ring = outline(lambda x, y: (abs(np.hypot(x, y) - 100) < 2) & (y > 0), 220)
    assert measure_outline(half_ring, PIXELS) == pytest.approx((314, 4), rel=0.03)


@pytest.mark.parametrize(("length", "width"), [(7, 7), (21, 13), (61, 61)])
def test_an_ellipse_gives_its_axes(length, width):
    ellipse = outline(lambda x, y: np.hypot(2 * x / length, 2 * y / width) <= 1, 71)
    assert measure_outline(ellipse, PIXELS) == pytest.approx((length, width), abs=1)


def test_one_pixel_is_one_by_one():
    assert measure_outline(outline(lambda x, y: x == y, 1), PIXELS) == (1, 1)


def test_millimetres_follow_each_axis():
    scale = Scale(across=0.02, along=0.04)
    assert measure_outline(bar(300, 4, 0), scale) == pytest.approx((6, 0.16), rel=0.02)
    assert measure_outline(bar(300, 4, 90), scale) == pytest.approx((12, 0.08), rel=0.02)
    assert measure_box(Box(0, 0, 30, 20), scale) == pytest.approx((0.8, 0.6))


def test_a_wide_stretch_is_not_averaged_away():
    clubbed = outline(lambda x, y: abs(y) < np.where(x > 440, 3, 1), 1000)
    assert measure_outline(clubbed, PIXELS) == pytest.approx((1000, 6), abs=5)
    assert measure_outline(clubbed, PIXELS).width == pytest.approx(6, abs=0.7)
