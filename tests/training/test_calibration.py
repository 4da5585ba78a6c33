import numpy as np
import pytest

from inspection.geometry import Box
from inspection.results import Defect, Result
from training.calibration import choose_thresholds, smallest_found
from training.data.scenes import Mark, Scene
from training.evaluation import Outcome, summarise
from training.screening import UnprovenError, prove


def test_thresholds_fall_in_the_gap_between_false_and_true():
    thresholds = choose_thresholds([0.8, 0.9, 0.99] * 30, [0.05, 0.1, 0.2] * 30, [1] * 90)
    assert thresholds.review == pytest.approx(0.5, abs=0.05)
    assert 0.5 < thresholds.reject < 0.7


def test_false_defects_on_images_that_are_bad_anyway_do_not_cost_a_faint_defect():
    true, false = [0.7, 0.95, 0.97, 0.98], [0.3, 0.8, 0.8]
    assert choose_thresholds(true, false, [1, 1, 1]).review > 0.8
    assert choose_thresholds(true, false, [1, 0.25, 0.25]).review < 0.7


def test_the_smallest_size_is_where_finding_becomes_dependable():
    sizes = np.arange(1.0, 41)
    assert smallest_found(sizes, [size == 2 or size >= 9 for size in sizes]) == 9
    assert smallest_found(sizes, [True] + [False] * 38 + [True]) is None


def square(left, **flags):
    y, x = np.mgrid[0:10, left : left + 10].reshape(2, -1)
    return Mark(0, x, y, np.ones(100, np.float32), **flags)


def calibrated(levels, finds=lambda scene, mark: True):
    """The screen's score on each scene's one defect is its level over 255."""
    scenes = [Scene(np.full((32, 32, 1), level, np.uint8), (square(0),)) for level in levels]
    return prove(lambda tile, _: [tile.max() / 255], 32, scenes, finds)


def test_the_screen_keeps_a_margin_below_the_weakest_defect_that_the_detector_finds():
    proof = calibrated([128, 5, *[250] * 400], finds=lambda scene, _: scene.pixels.max() > 5)
    assert (proof.weakest, proof.threshold) == pytest.approx((0.5, 0.12), abs=0.01)


@pytest.mark.parametrize(
    ("levels", "reason"), [([250] * 298, "only 298"), ([250, 250, 250, 99] + [250] * 400, "lost")]
)
def test_a_screen_needs_enough_defects_and_must_lose_none(levels, reason):
    with pytest.raises(UnprovenError, match=reason):
        calibrated(levels)


def outcome(marks, verdict, *found):
    defects = [
        Defect.model_construct(kind="a", score=score, box_xyxy=Box(left, 0, left + 10, 10))
        for left, score in found
    ]
    return Outcome(marks, Result.model_construct(verdict=verdict, defects=defects))


def test_a_summary_counts_what_was_found_and_leaves_out_what_is_not_rated():
    summary = summarise(
        [
            outcome((square(0), square(50, rated=False)), "NG", (0, 0.9), (50, 0.95)),
            outcome((square(0),), "OK"),
            outcome((), "REVIEW", (0, 0.6)),
        ],
        ["a"],
        least_score=0.5,
    )
    assert summary.map50 == 50.5  # 51 of COCO's 101 recall points, at full precision.
    assert summary.map50_area == 50
    assert (summary.defects, summary.defects_found, summary.false_defects) == (2, 1, 1)
    assert (summary.bad_images, summary.bad_images_caught) == (2, 1)
    assert (summary.good_images, summary.good_images_passed) == (1, 0)
