from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from camera.simulator.plates import SimulatedFrame
from inspection.appearance import Appearance
from inspection.geometry import Box
from inspection.rows import ArrayRows
from inspection.tiling import Grid
from tests.inspection.appearance.scenes import (
    FRAME_WH,
    PLATE,
    TYPICAL,
    WHOLE_IMAGE,
    examine,
    names,
    on_conveyor,
    plate_image,
    recipe_for,
    stained,
)


class RingRows(ArrayRows):
    """Refuses released rows, and notes the most that were held at once."""

    released = most_held = 0

    def read(self, top, bottom):
        assert top >= self.released
        self.most_held = max(self.most_held, bottom - self.released)
        return super().read(top, bottom)

    def release(self, bottom):
        self.released = max(self.released, bottom)


@pytest.mark.parametrize("seed", range(8))
def test_a_simulated_frame_is_good_with_and_without_its_roi(limits, seed):
    frame = SimulatedFrame(seed, 0, FRAME_WH, PLATE).pixels()
    assert names(examine(frame, limits, recipe_for(PLATE))) == []
    assert names(examine(frame, limits)) == []


@pytest.mark.parametrize(
    "look",
    [
        replace(TYPICAL, pitch_px=(24, 24), jitter=0.25, dot_level=80, ground_level=40),
        replace(TYPICAL, pitch_px=(24, 7), dot_sigma_px=1.8, dot_level=80, ground_level=45),
        replace(TYPICAL, pitch_px=(16, 16), angle_rad=0, jitter=0, noise_sigma=0),
        replace(TYPICAL, pitch_px=(7, 7), dot_sigma_px=1.0, angle_rad=0.4),
    ],
    ids=["sparse", "steeply graded", "noiseless, in step with the cells", "dense"],
)
def test_extreme_looks_are_good(limits, look):
    assert names(examine(plate_image((1200, 1500), look), limits)) == []


@pytest.mark.parametrize(
    ("width", "height", "expected"),
    [
        (641, 641, []),
        (300, 200, []),
        (1000, 50, []),
        (31, 500, ["no_plate"]),
        (500, 9, ["no_plate"]),
        (1, 1, ["no_plate"]),
    ],
)
def test_small_images(limits, plate, width, height, expected):
    assert names(examine(plate[:height, :width], limits)) == expected


def test_a_colour_image_is_judged_by_its_brightness(limits, plate):
    spoilt = stained(plate, 600, 500, 40, -0.2)
    assert examine(np.dstack([spoilt] * 3), limits) == examine(spoilt, limits)


@pytest.mark.parametrize(("band_rows", "overlap"), [(640, 10), (100, 0), (37, 30), (2000, 0)])
def test_findings_do_not_depend_on_the_bands_or_their_order(limits, frame, band_rows, overlap):
    spoilt, recipe = stained(frame, 700, 1035, 30, -0.2), recipe_for(PLATE)
    rows = ArrayRows(spoilt)
    appearance = Appearance(rows, recipe, limits)
    bands = Grid(appearance.locate(), band_rows, overlap).bands
    shuffled = [bands[i] for i in np.random.default_rng(0).permutation(len(bands))]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda b: appearance.survey(b, rows.read(b.top, b.bottom)), shuffled))
    findings = appearance.finish([])
    assert names(findings) == ["dark_area"]
    assert findings == examine(spoilt, limits, recipe)


def test_a_band_that_was_not_surveyed_is_a_fault_and_black_in_the_thumbnail(limits, plate):
    appearance = Appearance(ArrayRows(plate), WHOLE_IMAGE, limits)
    appearance.locate()
    appearance.survey(Box(0, 0, 1203, 640), plate[:640, :, None])
    assert names(appearance.finish([])) == ["not_surveyed"]
    thumbnail = appearance.thumbnail()
    assert thumbnail.shape == (551, 602)
    assert thumbnail[:310].min() > 40
    assert thumbnail[330:].max() == 0


def test_a_thumbnail_is_at_most_1200_px_long(limits):
    appearance = Appearance(ArrayRows(np.zeros((48_000, 400), np.uint8)), WHOLE_IMAGE, limits)
    appearance.locate()
    assert appearance.thumbnail().shape == (1200, 10)


def test_locating_holds_few_rows_and_releases_none_of_the_region(limits, plate):
    conveyor = np.full((3000, FRAME_WH[0]), 6, np.uint8)
    rows = RingRows(np.vstack([conveyor, on_conveyor(plate, top=300)]))
    region = Appearance(rows, recipe_for(PLATE.moved(0, 3000)), limits).locate()
    assert region.top == rows.released == 3300
    assert rows.most_held <= 700
