import cv2
import numpy as np
import pytest

from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.results import Defect
from tests.inspection.appearance.scenes import defocused, examine, names, plate_image, stained


def defect(kind, box, length_px, width_px):
    sizes = {"length_px": length_px, "width_px": width_px, "length_mm": 1, "width_mm": 1}
    return Defect(kind=kind, score=0.9, box_xyxy=box, outlined=True, **sizes)


def scratch(image, level):
    """Draws a bent diagonal scratch, and gives its defect."""
    steps = np.linspace(0, 1, 50)
    path = np.stack([100 + 900 * steps, 100 + 500 * steps + 300 * steps**2], axis=1)
    cv2.polylines(image, [path.astype(np.int32)], False, level, 5)
    return defect("line", Box(97, 97, 1004, 904), 1215, 6)


@pytest.mark.parametrize(("sign", "kind"), [(-1, "dark_area"), (1, "bright_area")])
@pytest.mark.parametrize(("sigma_px", "strength"), [(10, 0.3), (25, 0.1), (80, 0.06), (200, 0.2)])
def test_a_stain_is_found_where_it_is(limits, plate, sign, kind, sigma_px, strength):
    findings = examine(stained(plate, 700, 450, sigma_px, sign * strength), limits)
    assert findings.faults == ()
    stain = findings.anomalies[0]
    assert stain.kind == kind
    assert (stain.box_xyxy & Box(695, 445, 705, 455)).area
    assert stain.box_xyxy.width <= 6 * sigma_px


def test_an_anomaly_says_what_and_where(limits, plate):
    plate[320:416, 640:736] //= 2
    (anomaly,) = examine(plate, limits).anomalies
    assert anomaly.detail.startswith("an area is darker than its surroundings: ")
    assert anomaly.box_xyxy | Box(640, 320, 736, 416) == anomaly.box_xyxy


def test_a_patch_with_no_dots_is_found(limits):
    findings = examine(plate_image((640, 640), bare_radius_px=36), limits)
    assert names(findings) == ["missing_texture"]
    assert (findings.anomalies[0].box_xyxy & Box(315, 315, 325, 325)).area


def test_a_spot_that_is_out_of_focus_is_found(limits, plate):
    plate[300:450, 300:450] = defocused(plate, 2)[300:450, 300:450]
    assert names(examine(plate, limits)) == ["missing_texture"]


@pytest.mark.parametrize("level", [0, 255])
def test_listed_defects_are_not_anomalies_as_well(limits, plate, level):
    cv2.circle(plate, (800, 200), 12, level, -1)
    cv2.circle(plate, (17, 700), 12, level, -1)
    points = [
        defect("point", box, 25, 25) for box in (Box(788, 188, 813, 213), Box(5, 688, 30, 713))
    ]
    line = scratch(plate, level)
    assert names(examine(plate, limits, defects=[line, *points])) == []
    assert len(names(examine(plate, limits, defects=[line]))) == 2
    assert len(names(examine(plate, limits, defects=points))) == 1


@pytest.mark.parametrize("level", [0, 100, 255])
def test_a_stain_inside_a_scratchs_box_is_still_found(limits, plate, level):
    spoilt = stained(plate, 300, 700, 30, -0.15)
    (anomaly,) = examine(spoilt, limits, defects=[scratch(spoilt, level)]).anomalies
    assert (anomaly.box_xyxy & Box(295, 695, 305, 705)).area


def test_a_small_detection_does_not_excuse_the_blot_around_it(limits, plate):
    cv2.circle(plate, (600, 500), 45, 30, -1)
    speck = defect("point", Box(595, 495, 605, 505), 10, 10)
    assert names(examine(plate, limits, defects=[speck])) == ["dark_area"]


def test_an_ignored_area_is_left_out(limits, plate):
    plate[300:400, 500:700] = 0
    label = {"name": "label", "box_mm": (50, 30, 70, 40)}
    recipe = Recipe(name="labelled", mm_per_px={"across": 0.1, "along": 0.1}, ignored=[label])
    assert names(examine(plate, limits, recipe)) == []
    assert names(examine(plate, limits))[0] == "dark_area"
