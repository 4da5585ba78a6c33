import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engines.backends.protocol import BackendError
from engines.model import load_model
from engines.pipeline import Inspector, Options
from inspection.geometry import Box
from inspection.recipes import Recipe, Thresholds
from inspection.results import Fault
from inspection.rows import ArrayRows, RowsMissingError
from tests.engines.stand_ins import Tampered, nothing, perfect
from tests.inspection.appearance.scenes import chipped, recipe_for
from tests.scenery import dot, plate, scratch

WHOLE = Recipe(name="whole")


def bad_plate():
    return dot(dot(scratch(plate(1300, 1400), (700, 1300), (1200, 200)), 636, 100), 1100, 1265, 15)


class StrictRows(ArrayRows):
    """Wipes what is released, as a ring would, and loses every row from `lost_from` on."""

    def __init__(self, pixels, lost_from=None):
        super().__init__(pixels.copy())
        self.lost_from, self.released, self.most_held = lost_from, 0, 0

    def read(self, top, bottom):
        assert top >= self.released
        if self.lost_from is not None and bottom > self.lost_from:
            raise RowsMissingError(Fault(code="ring_overrun", message="rows were lost"))
        self.most_held = max(self.most_held, bottom - self.released)
        return super().read(top, bottom)

    def release(self, bottom):
        self.released = max(self.released, bottom)
        self._pixels[:bottom] = 255


def test_screened_and_dense_list_the_same_defects(inspector):
    screened, dense = (
        inspector.inspect(StrictRows(bad_plate()), WHOLE, Options(dense=d)).result for d in (0, 1)
    )
    assert [defect.kind for defect in screened.defects] == ["point", "line", "point"]
    assert [d.box_xyxy for d in screened.defects] == [d.box_xyxy for d in dense.defects]
    assert screened.coverage.tiles_to_detector < dense.coverage.tiles_to_detector == 9
    assert (screened.provenance.dense, dense.provenance.dense) == (False, True)


def test_the_defects_do_not_depend_on_where_the_grid_falls(inspector):
    inspector.backend.output = perfect
    pixels = bad_plate()
    expected = inspector.inspect(ArrayRows(pixels), WHOLE).result.defects
    assert len(expected) == 3

    @settings(max_examples=8, derandomize=True, deadline=None)
    @given(st.integers(10, 320))
    def check(overlap_px):
        recipe = Recipe(name="shifted", overlap_px=overlap_px)
        assert inspector.inspect(StrictRows(pixels), recipe).result.defects == expected

    check()


def test_a_speck_on_a_scratch_is_a_defect_of_its_own(inspector):
    inspector.backend.output = lambda _: np.float32(
        [[100, 299, 500, 302, 0.99, 1], [292, 292, 309, 309, 0.99, 0]]
    )
    pixels = dot(scratch(plate(640, 640), (100, 300), (500, 300)), 300, 300, 17)
    sizes = {
        d.kind: d.length_px for d in inspector.inspect(ArrayRows(pixels), WHOLE).result.defects
    }
    assert sizes == {"point": pytest.approx(18, abs=3), "line": pytest.approx(403, rel=0.05)}


def test_a_long_frame_holds_no_more_rows_than_a_short_one(inspector):
    inspector.backend.output = nothing
    rows = StrictRows(np.tile(plate(200, 1200), (25, 1)))
    assert inspector.inspect(rows, WHOLE).result.coverage.rows == 30_000
    assert rows.most_held < 8192


@pytest.mark.parametrize(("has_defect", "verdict"), [(False, "ERROR"), (True, "NG")])
def test_lost_rows_give_error_unless_a_rule_is_already_broken(inspector, has_defect, verdict):
    pixels = dot(plate(640, 1900), 300, 300) if has_defect else plate(640, 1900)
    result = inspector.inspect(StrictRows(pixels, lost_from=1500), WHOLE).result
    assert (result.verdict, result.coverage.rows, result.coverage.complete) == (
        verdict,
        1270,
        False,
    )
    assert "rows were lost" in result.reasons


def test_a_frame_that_ends_early_is_error_even_past_the_region(inspector):
    class Cut(ArrayRows):
        def confirm(self):
            raise RowsMissingError(Fault(code="short_frame", message="the frame ended early"))

    assert inspector.inspect(Cut(plate(640, 640)), WHOLE).result.reasons == (
        "the frame ended early",
    )


@pytest.mark.parametrize(
    ("score", "verdict", "listed"), [(0.9, "NG", 1), (0.5, "REVIEW", 1), (0.2, "OK", 0)]
)
def test_min_score_lists_more_and_leaves_the_verdict_alone(inspector, score, verdict, listed):
    inspector.backend.output = lambda _: np.float32([[90, 90, 99, 99, score, 0]])
    recipe = Recipe(name="r", thresholds=Thresholds(review=0.4, reject=0.8))
    pixels = plate(640, 640)
    plain = inspector.inspect(ArrayRows(pixels), recipe).result
    lowered = inspector.inspect(ArrayRows(pixels), recipe, Options(min_score=0.1)).result
    assert (plain.verdict, len(plain.defects)) == (verdict, listed)
    assert (lowered.verdict, len(lowered.defects), lowered.provenance.dense) == (verdict, 1, True)


@pytest.mark.parametrize("level", [0, 90, 255])
@pytest.mark.parametrize("dense", [False, True])
def test_a_blank_image_is_never_ok(inspector, level, dense):
    rows = ArrayRows(np.full((640, 640), level, np.uint8))
    result = inspector.inspect(rows, WHOLE, Options(dense=dense)).result
    assert (result.verdict, result.coverage.healthy) == ("ERROR", False)


def test_an_image_smaller_than_the_roi_is_error(inspector):
    recipe = Recipe(name="big", roi={"left": 10, "top": 0, "width": 640, "height": 640})
    result = inspector.inspect(ArrayRows(plate(640, 640)), recipe).result
    assert result.verdict == "ERROR"
    assert "too small for the region of recipe big" in result.reasons[0]


def test_each_defect_gets_a_crop_of_the_original_pixels(inspector):
    pixels = bad_plate()
    inspection = inspector.inspect(StrictRows(pixels), WHOLE)
    assert len(inspection.crops) == 3
    for defect, (box, crop) in zip(inspection.result.defects, inspection.crops, strict=True):
        assert (box & defect.box_xyxy).area
        assert np.array_equal(crop[..., 0], pixels[box.top : box.bottom, box.left : box.right])


def test_a_back_end_that_finds_nothing_fails_the_start_up_test():
    def blind(model, workers):
        backend = Tampered(model, workers)
        backend.output = nothing
        return backend

    with pytest.raises(BackendError, match="failed the start-up test"):
        Inspector(load_model(), blind)


@pytest.mark.parametrize("has_roi", [False, True])
@pytest.mark.parametrize("legs_px", [40, 150])
def test_a_chipped_corner_is_review_and_a_dot_near_it_is_still_ng(inspector, has_roi, legs_px):
    frame, box = np.full((1400, 1000), 6, np.uint8), Box(180, 400, 820, 1040)
    frame[400:1040, 180:820] = plate(640, 640)
    frame = chipped(frame, (180, 400), legs_px)
    pixels, recipe = (frame, recipe_for(box)) if has_roi else (frame[400:1040, 180:820], WHOLE)
    result = inspector.inspect(ArrayRows(pixels), recipe).result
    assert (result.verdict, [a.kind for a in result.anomalies]) == ("REVIEW", ["chipped_edge"])
    dot(frame, 180 + legs_px, 400 + legs_px)
    assert inspector.inspect(ArrayRows(pixels), recipe).result.verdict == "NG"


def test_a_dot_beside_an_ignored_notch_is_not_taken_for_its_rim(inspector):
    pixels = plate(640, 640)
    pixels[288:352, :48] = 6
    notch = {"name": "notch", "box_mm": (0, 280, 52, 360)}
    recipe = Recipe(name="notched", mm_per_px={"across": 1, "along": 1}, ignored=[notch])
    inspector.backend.output = perfect
    result = inspector.inspect(ArrayRows(dot(pixels, 61, 320)), recipe).result
    assert (result.verdict, len(result.defects)) == ("NG", 1)
