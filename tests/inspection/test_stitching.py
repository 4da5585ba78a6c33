import numpy as np
import pytest

from inspection.detections import Detection, detections_in
from inspection.geometry import Box
from inspection.outlines import Outline
from inspection.recipes import Scale, Thresholds
from inspection.stitching import stitch

LEFT, RIGHT = Box(0, 0, 640, 640), Box(630, 0, 1270, 640)


def seen(tile, *box, score=0.9, kind="line"):
    return Detection(kind, score, Box(*box), tile)


def filled(left, top, right, bottom):
    xy = np.mgrid[left:right, top:bottom].reshape(2, -1).T.astype(np.int32)
    return Outline(xy, np.ones(len(xy), np.float32))


def stitched(detections, outlines=()):
    found = stitch(
        detections, outlines, {"point", "line"}, Thresholds(review=0.3, reject=0.6), Scale()
    )
    return [(d.kind, d.score, d.box_xyxy) for d, _ in found]


@pytest.mark.parametrize(
    ("first", "second", "boxes"),
    [
        ((400, 50, 640, 54), (630, 50, 900, 54), [(400, 50, 900, 54)]),
        ((400, 100, 640, 340), (630, 332, 900, 600), [(400, 100, 900, 600)]),
        ((631, 50, 638, 57), (632, 50, 639, 58), [(631, 50, 639, 58)]),
        ((400, 50, 640, 54), (630, 70, 900, 74), [(400, 50, 640, 54), (630, 70, 900, 74)]),
    ],
)
def test_boxes_are_joined_across_a_seam_only_where_they_meet(first, second, boxes):
    assert [box for *_, box in stitched([seen(LEFT, *first), seen(RIGHT, *second)])] == boxes


def test_overlapping_boxes_of_one_tile_stay_apart():
    assert len(stitched([seen(LEFT, 10, 10, 300, 300), seen(LEFT, 200, 20, 230, 50)])) == 2


def test_a_weak_detection_never_alters_a_stronger_one():
    strong, weak = seen(LEFT, 400, 50, 640, 54), seen(RIGHT, 630, 40, 1200, 60, score=0.1)
    assert stitched([weak, strong]) == stitched([strong]) == [("line", 0.9, (400, 50, 640, 54))]


def test_a_weak_detection_never_changes_the_kind():
    detections = [seen(LEFT, 10, 10, 24, 22, kind="point"), seen(LEFT, 10, 10, 20, 20, score=0.29)]
    assert stitched(detections, [filled(10, 10, 20, 20)]) == [("point", 0.9, (10, 10, 20, 20))]


def test_the_tip_of_a_scratch_is_not_a_point():
    detections = [
        seen(LEFT, 400, 50, 640, 55),
        seen(RIGHT, 630, 50, 642, 55, kind="point", score=0.99),
    ]
    assert stitched(detections, [filled(400, 50, 642, 55)]) == [("line", 0.99, (400, 50, 642, 55))]


def test_a_speck_in_a_large_box_does_not_shrink_the_defect():
    assert stitched([seen(LEFT, 0, 0, 300, 300)], [filled(9, 9, 12, 12)])[0][2] == (0, 0, 300, 300)


def test_an_outline_that_no_detection_means_is_no_defect():
    outlines = [filled(10, 50, 300, 54), filled(400, 400, 410, 410)]
    assert stitched([seen(LEFT, 12, 48, 290, 55)], outlines) == [("line", 0.9, (10, 50, 300, 54))]


def test_candidates_keep_exact_places_and_classes_do_not_suppress_each_other():
    candidates = np.float32(
        [
            [11, 21, 18, 28, 0.9, 0],
            [11, 22, 18, 29, 0.8, 0],
            [11, 21, 18, 28, 0.7, 1],
            [310, 20, 320, 30, 0.9, 0],
        ]
    )
    found = detections_in(Box(14326, 20892, 14626, 21092), candidates, ("point", "line"))
    box = (14337, 20913, 14344, 20920)
    assert [(d.kind, d.box) for d in found] == [("point", box), ("line", box)]


def test_a_dark_core_does_not_shrink_the_spot_around_it():
    spot = seen(LEFT, 100, 100, 117, 115, kind="point")
    assert stitched([spot], [filled(105, 104, 112, 111)]) == [("point", 0.9, (100, 100, 117, 115))]


def test_a_doubtful_scratch_is_not_swallowed_by_its_certain_tip():
    doubtful, tip = seen(LEFT, 40, 50, 640, 53, score=0.5), seen(RIGHT, 630, 50, 670, 53)
    assert [box for *_, box in stitched([doubtful, tip])] == [doubtful.box, tip.box]
