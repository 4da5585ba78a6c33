from dataclasses import replace

import numpy as np
import pytest

from camera.simulator import flaws, surface
from camera.simulator.line import SimulatedLine
from camera.simulator.plates import SimulatedFrame
from inspection.geometry import Box
from tests.scenery import LOOK

PLATE = Box(70, 50, 1400, 900)


def frame(seed, defects):
    return SimulatedFrame(seed, defects, (1500, 1000), PLATE)


def test_blocks_of_any_height_give_the_same_frame():
    streamed = np.empty((1000, 1500), np.uint8)
    source = frame(1, 5)
    for top in range(0, 1000, 37):
        source.render(top, streamed[top : top + 37])
    assert np.array_equal(streamed, frame(1, 5).pixels())
    assert streamed[:50].max() < 10 < streamed[50:900, 70:1400].mean()


@pytest.mark.parametrize("seed", range(4))
def test_a_plate_differs_from_its_good_twin_only_at_its_known_defects(seed):
    bad = frame(seed, 6)
    change = np.abs(bad.pixels().astype(int) - frame(seed, 0).pixels())
    assert len(bad.flaws) == 6
    for left, top, right, bottom in (flaw.shape.box_xyxy for flaw in bad.flaws):
        assert change[top:bottom, left:right].max() >= 12
    for left, top, right, bottom in (flaw.shape.box_xyxy.grown(4) for flaw in bad.flaws):
        change[top:bottom, left:right] = 0
    assert not change.any()


@pytest.mark.parametrize("angle_rad", [0, 0.4, np.pi / 2, 2.8])
def test_a_lattice_fills_its_patch_at_any_angle(angle_rad):
    look = replace(LOOK, pitch_px=(10, 10), angle_rad=angle_rad)
    dots = surface.dot_centres(look, (600, 200), np.random.default_rng(0))
    counts, *_ = np.histogram2d(*dots.T, bins=(6, 2), range=((0, 600), (0, 200)))
    assert counts == pytest.approx(np.full((6, 2), 100), abs=12)


@pytest.mark.parametrize("seed", range(6))
def test_a_scratch_covers_its_length_times_its_width(seed):
    shape = flaws.scratch(500, 3.5, np.random.default_rng(seed))
    assert shape.cover.sum() == pytest.approx(1750, rel=0.06)


def test_the_line_mixes_good_and_bad_plates():
    line = SimulatedLine(
        columns=600, rows=600, plate={"left": 0, "top": 0, "width": 600, "height": 600}
    )
    assert 3 < sum(bool(line.frame(7, number).flaws) for number in range(30)) < 16
