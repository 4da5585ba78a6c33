"""The alarm's statistics."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from service.proof.drift import ALARM_AT, Round, Watch
from service.proof.ledger import Ledger
from service.proof.optics import Reading

START = datetime(2027, 1, 4, 8, 5, tzinfo=UTC)
NEW = Watch(view="", setup="", probes=())


def plate(found, weak=False, at=START):
    return Round(at=at, panel_id=1, outcomes=("F" * found).ljust(28, "M"), blur_px=0, weak=weak)


def after(watch, *plates):
    for one in plates:
        watch = watch.after(one, (Reading(None, None),) * 9, 30)
    return watch


LEARNED = after(NEW, *(plate(found) for found in (19, 20, 21) * 10))


def plates_to_alarm(weak_share):
    """The mean, from the Markov chain that `Watch.after` itself makes."""
    moves = np.zeros((ALARM_AT + 1, ALARM_AT + 1))
    for score in range(ALARM_AT):
        for weak, chance in ((True, weak_share), (False, 1 - weak_share)):
            watch = LEARNED.model_copy(update={"score": score})
            moves[score, after(watch, plate(20, weak)).score] += chance
    return np.linalg.solve(np.eye(ALARM_AT) - moves[:-1, :-1], np.ones(ALARM_AT))[0]


def test_the_documented_times_to_an_alarm():
    assert plates_to_alarm(1) == 6
    assert plates_to_alarm(0.8) == pytest.approx(9, abs=0.5)
    assert plates_to_alarm(0.5) == pytest.approx(22, abs=1)
    assert plates_to_alarm(0.05) == pytest.approx(27e6, rel=0.02)


def test_a_healthy_line_whose_plates_differ_has_few_weak_ones():
    rng, shares = np.random.default_rng(0), []
    for _ in range(300):
        found = rng.binomial(28, rng.beta(28, 12, 2030))
        usual = after(NEW, *map(plate, found[:30].tolist())).usual
        shares.append(np.mean(found[30:] < 28 * usual.least_share))
    assert np.mean(shares) < 0.01
    assert np.quantile(shares, 0.99) < 0.05


def test_the_alarm_comes_with_the_sixth_weak_plate_and_ends_after_twelve_fine_ones():
    assert not after(LEARNED, *[plate(12)] * 5).dropped
    dropped = after(LEARNED, *[plate(12)] * 6)
    assert after(dropped, *[plate(20)] * 11).dropped
    assert not after(dropped, *[plate(20)] * 12).dropped


@pytest.mark.parametrize("forgotten", [{"usual": None}, {"focus": ()}])
def test_a_changed_recipe_does_not_teach_the_alarm_away(forgotten):
    dropped = after(LEARNED, *[plate(12)] * 6).model_copy(update=forgotten)
    later = after(dropped, *[plate(20)] * 60)
    assert (later.dropped, later.lessons, later.readings) == (True, (), ())
    cleared = after(later.model_copy(update={"dropped": False, "score": 0}), *[plate(20)] * 30)
    assert (cleared.usual.suited, len(cleared.focus)) == (True, 9)


def test_material_on_which_probes_were_hardly_ever_found_raises_no_alarm():
    watch = after(NEW, *[plate(5)] * 30, *[plate(0)] * 30)
    assert (watch.usual.suited, watch.dropped) == (False, False)


def test_the_history_has_ten_minute_periods_for_a_week():
    ledger = Ledger()
    for minutes, found in ((0, 20), (4, 10), (5, 7)):
        ledger = ledger.with_round("a", NEW, plate(found, at=START + timedelta(minutes=minutes)))
    assert [(f"{p.at:%H:%M}", p.plates, p.painted, p.found) for p in ledger.history] == [
        ("08:00", 2, 56, 30),
        ("08:10", 1, 28, 7),
    ]
    for hours in range(1, 1100):
        ledger = ledger.with_round("a", NEW, plate(1, at=START + timedelta(hours=hours)))
    assert len(ledger.history) == 1008
