"""Parts and plates on a line whose camera has its own trigger. `arrival_s` is 1 throughout."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inspection.results import Fault
from service.line.pairing import Pairing


def outcomes(announced, plates, watching_since_s=-10, clears_s=()):
    """For each part, the name of the plate that it is given, or its fault's code."""
    pairing, windows, given_to, latest = Pairing(1), {}, {}, None
    events = [(at_s, "part", name) for name, at_s in announced.items()]
    events += [(at_s, "plate", name) for name, at_s in plates.items()]
    events += [(at_s, "clear", 0) for at_s in clears_s]
    for at_s, kind, name in [*sorted(events), (1e9, "end", None)]:
        window = windows.get(latest)
        if window and not window.filled and (window.doubt or at_s > window.closes_s):
            given_to[latest] = pairing.expire(windows.pop(latest)).code
        if kind == "part":
            window = pairing.announce(at_s, watching_since_s)
            if isinstance(window, Fault):
                given_to[name] = window.code
            else:
                windows[latest := name] = window
        elif kind == "clear":
            pairing.clear()
        elif kind == "plate" and pairing.began(at_s, watching_since_s):
            given_to[latest] = name
    return given_to | {name: window.doubt.code for name, window in windows.items() if window.doubt}


PARTS = {"A": 0, "B": 5, "C": 10}
LOST = "out_of_step"


@pytest.mark.parametrize(
    ("plates", "expected"),
    [
        pytest.param({"A": 0.5, "B": 5.5, "C": 10.5}, ["A", "B", "C"], id="in step"),
        pytest.param({"A": -0.5, "B": 4.5, "C": 9.5}, [LOST] * 3, id="the PLC is always late"),
        pytest.param({"A": 2, "B": 7, "C": 12}, ["no_panel", LOST, LOST], id="always early"),
        pytest.param({"B": 5.5, "C": 10.5}, ["no_panel", LOST, LOST], id="one is missed"),
        pytest.param({"A": 5.5, "B": 10.5}, ["no_panel", LOST, LOST], id="each one part late"),
        pytest.param({"A": -4.5, "B": 0.5, "C": 5.5}, [LOST] * 3, id="each one part early"),
        pytest.param({"X": 0.2, "A": 0.9, "B": 5.5}, [LOST] * 3, id="two at once"),
        pytest.param({"A": 0.5, "X": 2, "B": 5.5}, ["A", LOST, LOST], id="a stray"),
    ],
)
def test_a_part_gets_its_own_plate_or_error(plates, expected):
    assert outcomes(PARTS, plates) == dict(zip(PARTS, expected, strict=True))


@pytest.mark.parametrize(("clear_s", "last"), [(0.5, LOST), (5.2, LOST), (8, "C")])
def test_the_line_is_in_step_again_once_it_says_that_its_path_is_clear(clear_s, last):
    assert outcomes(PARTS, {"B": 5.5, "C": 10.5}, clears_s=[clear_s])["C"] == last


def test_two_parts_before_one_plate_both_fail():
    assert outcomes({"A": 0, "B": 0.3}, {"B": 0.6}) == {"A": LOST, "B": LOST}


@pytest.mark.parametrize("watching_since_s", [-0.5, 0.2])
def test_a_camera_that_has_just_started_may_have_missed_the_plate(watching_since_s):
    assert outcomes({"A": 0}, {"B": 0.5}, watching_since_s) == {"A": LOST}


def test_a_plate_that_began_before_the_announcement_but_is_heard_of_later_is_not_the_parts():
    pairing = Pairing(1)
    window = pairing.announce(10, 0)
    assert not pairing.began(9.99, 0)
    assert not pairing.began(10.5, 0)
    assert pairing.expire(window).code == LOST


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([0.5, 0.5, -0.4, -1.5, 1.5, 3, 5.4, None]), max_size=12))
@example([5.4, 5.4, 5.4])
def test_however_early_late_or_absent_plates_are_no_part_gets_anothers(lags_s):
    announced = {number: 5 * number for number in range(len(lags_s))}
    plates, last_s = {}, -10
    for number, lag_s in enumerate(lags_s):
        if lag_s is not None:  # Plates cannot overtake.
            last_s = max(5 * number + lag_s, last_s + 1.3)
            plates[number] = last_s
    # The line says so whenever it is true: just the parts announced so far have passed.
    clears_s = [
        5 * number - 0.1
        for number in announced
        if all((at_s < 5 * number - 0.1) == (plate < number) for plate, at_s in plates.items())
    ]
    for part, outcome in outcomes(announced, plates, clears_s=clears_s).items():
        assert outcome in (part, LOST, "no_panel")
