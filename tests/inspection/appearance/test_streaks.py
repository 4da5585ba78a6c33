import numpy as np
import pytest

from inspection.appearance import StreakMemory
from inspection.geometry import Box
from inspection.results import Anomaly, Defect
from tests.inspection.appearance.scenes import PLATE, WHOLE_IMAGE, examine, names, recipe_for


def line(left, top, right, bottom):
    sizes = {"length_px": 500, "width_px": 3, "length_mm": 10, "width_mm": 0.06}
    return Defect(kind="line", score=1, box_xyxy=(left, top, right, bottom), outlined=True, **sizes)


@pytest.mark.parametrize("recipe", [recipe_for(PLATE), WHOLE_IMAGE], ids=["roi", "no roi"])
@pytest.mark.parametrize(("gain", "lift"), [(0.7, 0), (1, 30)])
def test_a_streak_beyond_the_plate_is_reported_even_if_listed(limits, frame, recipe, gain, lift):
    frame[:, 899:902] = np.rint(frame[:, 899:902] * gain + lift)
    (streak,) = examine(frame, limits, recipe, [line(899, 400, 902, 1501)]).anomalies
    assert streak.kind == "streak"
    assert streak.detail == "a streak goes on beyond the plate: clean the optics at column 900"


@pytest.mark.parametrize(
    "where", [np.s_[:300, 899:902], np.s_[:, 99:102]], ids=["on the belt", "beside the plate"]
)
def test_a_mark_that_does_not_cross_the_plate_is_no_streak(limits, frame, where):
    frame[where] += 30
    assert names(examine(frame, limits, recipe_for(PLATE))) == []


def test_a_line_in_the_same_columns_of_three_plates_raises_an_alarm_until_it_is_gone():
    memory = StreakMemory()
    plates = [
        [line(899, 0, 902, 500)],
        [line(901, 700, 904, 900), line(40, 0, 43, 500)],
        [line(899, 0, 902, 500), line(899, 600, 902, 900)],
        [],
    ]
    alarms = [memory.observe(defects, []) for defects in plates]
    assert alarms == [(), (), ("clean the optics at column 900",), ()]


def test_lines_that_wander_or_lie_across_raise_no_alarm():
    memory = StreakMemory()
    plates = [[line(x, 0, x + 3, 500), line(0, 50, 500, 53)] for x in (100, 130, 160, 190)]
    assert [memory.observe(defects, []) for defects in plates] == [()] * 4


def test_a_streak_beyond_the_plate_raises_the_alarm_at_once():
    streak = Anomaly(kind="streak", box_xyxy=Box(10, 0, 13, 900), detail="")
    assert StreakMemory().observe([], [streak]) == ("clean the optics at column 11",)
