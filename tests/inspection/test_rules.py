import pytest
from pydantic import ValidationError

from inspection.geometry import Box
from inspection.recipes import Recipe, Thresholds
from inspection.results import Anomaly, Coverage, Defect, Fault
from inspection.rules import judge

PROOF = Coverage(
    rows=9,
    rows_expected=9,
    tiles=4,
    tiles_expected=4,
    healthy=True,
    region_xyxy=(100, 100, 9000, 9000),
)
# A published acceptance table for a TFT module, at 0.01 mm a pixel.
TABLE = {
    "name": "tft",
    "mm_per_px": {"across": 0.01, "along": 0.01},
    "min_spacing_mm": 10,
    "sizes": {
        "point": {
            "ignore_up_to": {"length_mm": 0.10},
            "bands": [
                {"length_mm": mm, "allowed": n} for mm, n in ((0.15, 3), (0.2, 2), (0.25, 1))
            ],
            "max_count": 4,
        },
        "line": {
            "ignore_up_to": {"width_mm": 0.03},
            "bands": [
                {"width_mm": 0.05, "length_mm": 5, "allowed": 2},
                {"width_mm": 0.07, "length_mm": 3, "allowed": 1},
            ],
            "max_count": 3,
        },
    },
}


def defect(length_mm, width_mm=None, x=200, score=0.9):
    return Defect(
        kind="line" if width_mm else "point",
        score=score,
        box_xyxy=Box(x, 200, x + 10, 210),
        length_px=length_mm * 100,
        width_px=(width_mm or length_mm) * 100,
        length_mm=length_mm,
        width_mm=width_mm or length_mm,
        outlined=True,
    )


def verdict(defects=(), anomalies=(), faults=(), coverage=PROOF, proven=True, **changes):
    recipe, thresholds = Recipe(**TABLE | changes), Thresholds(review=0.3, reject=0.6)
    judged = judge(defects, anomalies, faults, coverage, recipe, thresholds, proven)
    return judged.verdict, judged.reasons


@pytest.mark.parametrize(
    ("sizes", "broken"),
    [
        ([(0.10,)] * 7, None),
        ([(0.15,)] * 3, None),
        ([(0.12,)] * 4, "4 of kind point in the band up to 0.15 mm long: 3 allowed"),
        ([(0.25,)] * 2, "2 of kind point in the band up to 0.25 mm long: 1 allowed"),
        ([(0.26,)], "point of 0.26 x 0.260 mm at (205, 205): larger than every point size band"),
        ([(0.15,)] * 3 + [(0.2,)] * 2, "5 of kind point in all: 4 allowed"),
        ([(80, 0.03)], None),
        ([(5, 0.05), (5, 0.05), (3, 0.07)], None),
        ([(4, 0.06)], "line of 4.00 x 0.060 mm at (205, 205): larger than every line size band"),
    ],
)
def test_the_size_table_decides_and_names_the_rule(sizes, broken):
    defects = [defect(*size, x=200 + 1100 * index) for index, size in enumerate(sizes)]
    assert verdict(defects) == (("NG", (broken,)) if broken else ("OK", ()))


def test_counted_defects_must_keep_their_distance():
    assert verdict([defect(0.12), defect(0.12, x=1210)])[0] == "OK"
    assert verdict([defect(0.12), defect(0.05, x=300)])[0] == "OK"
    found, reasons = verdict([defect(0.12), defect(0.12, x=1200)])
    assert found == "NG"
    assert "9.90 mm from" in reasons[0]


def test_a_zone_has_its_own_limits_and_a_straddler_answers_to_both():
    strict = [{"name": "centre", "box_mm": (10, 0, 20, 20)}]
    assert verdict([defect(0.12, x=1090)], zones=strict)[0] == "OK"
    assert verdict([defect(0.12, x=1095)], zones=strict)[1][0].startswith("zone centre: point")
    lax = [strict[0] | {"sizes": {"point": {"ignore_up_to": {"length_mm": 1}}}}]
    assert verdict([defect(0.5, x=1100)], zones=lax)[0] == "OK"
    assert verdict([defect(0.5, x=1095)], zones=lax)[0] == "NG"


def test_only_what_lies_wholly_in_an_ignored_area_is_ignored():
    ignored = [{"name": "gate", "box_mm": (0, 0, 5, 5)}]
    assert verdict([defect(1, x=590)], ignored=ignored)[0] == "OK"
    assert verdict([defect(1, x=595)], ignored=ignored)[0] == "NG"


def test_doubt_is_review():
    stain = Anomaly(kind="stain", box_xyxy=(0, 0, 9, 9), detail="a stain")
    assert verdict(anomalies=[stain]) == ("REVIEW", ("a stain",))
    assert verdict([defect(1, score=0.5)])[0] == "REVIEW"
    assert verdict([defect(1, score=0.29)])[0] == "OK"
    assert verdict(proven=False)[0] == "REVIEW"


@pytest.mark.parametrize(
    "gap", [{"rows": 8}, {"tiles": 3}, {"tiles_overflowed": 1}, {"healthy": False}]
)
def test_nothing_is_ok_without_proof(gap):
    coverage = PROOF.model_copy(update=gap)
    assert verdict(coverage=coverage)[0] == "ERROR"
    assert verdict([defect(1)], coverage=coverage)[0] == "NG"


def test_a_fault_or_an_empty_proof_is_error():
    assert verdict(faults=[Fault(code="deadline", message="late")]) == ("ERROR", ("late",))
    assert verdict(coverage=Coverage(healthy=True))[0] == "ERROR"


def test_a_band_that_can_hold_nothing_is_refused():
    table = {"ignore_up_to": {"length_mm": 0.3}, "bands": [{"length_mm": 0.2, "allowed": 0}]}
    with pytest.raises(ValidationError, match="can hold nothing"):
        Recipe(name="r", sizes={"point": table})


def test_each_reason_is_also_data_that_names_its_defects():
    defects = [
        defect(1, score=0.1),
        defect(0.25),
        defect(0.25, x=700),
        defect(1, x=5000, score=0.5),
    ]
    recipe, thresholds = Recipe(**TABLE), Thresholds(review=0.3, reject=0.6)
    judged = judge(defects, (), (), PROOF, recipe, thresholds)
    assert [(ground.code, ground.defects) for ground in judged.grounds] == [
        ("too_many_in_band", (1, 2)),
        ("too_close", (1, 2)),
        ("possible_defect", (3,)),
    ]
    assert judged.grounds[1].values == {"gap_mm": pytest.approx(4.9), "least_mm": 10}
    assert judged.reasons == tuple(ground.message for ground in judged.grounds)


def test_a_thing_of_two_classes_answers_to_both_tables_and_to_the_spacing():
    def read_twice(length_mm):
        both = defect(length_mm), defect(length_mm, 0.05)
        return [each.model_copy(update={"outlined": False}) for each in both]

    assert "larger than every point size band" in verdict(read_twice(1))[1][0]
    assert "minimum spacing" in verdict(read_twice(0.2))[1][0]


@pytest.mark.parametrize("order", [1, -1])
def test_the_spacing_of_a_zone_reaches_defects_outside_it(order):
    zone = {"name": "z", "box_mm": (0, 0, 2, 2), "sizes": TABLE["sizes"], "min_spacing_mm": 30}
    recipe = Recipe(**TABLE | {"min_spacing_mm": None, "zones": [zone]})
    for x, expected in ((3209, "NG"), (3210, "OK")):
        defects = [defect(0.15), defect(0.15, x=x), defect(0.15, x=x + 20)][::order]
        judged = judge(defects, (), (), PROOF, recipe, Thresholds(review=0.3, reject=0.6))
        assert judged.verdict == expected
