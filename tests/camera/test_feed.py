import pytest

from camera.feed import SourceDownError
from inspection.rows import RowsMissingError
from tests.camera.feeding import PATIENCE_S, running, wait_until_ready
from tests.camera.puppet import Puppet


@pytest.fixture(scope="module")
def feed():
    with running(Puppet(), ring_rows=25) as feed:
        yield feed


def scan(feed, order):
    wait_until_ready(feed)
    assert feed.trigger(order) is None
    return feed.next_panel(PATIENCE_S)


def outcome(panel):
    """The numbers of its rows, or its fault."""
    try:
        return panel.read(0, 10)[:, 1, 0].tolist()
    except RowsMissingError as error:
        return error.fault.code
    finally:
        panel.release(10)


def test_an_overrun_fails_that_panel_and_neither_those_before_nor_the_next(feed):
    panels = [scan(feed, order) for order in ("0", "10", "20")]
    assert feed.ring_fill == 0.8
    assert [*map(outcome, panels)] == [[*range(10)], [*range(10, 20)], "ring_overrun"]
    assert outcome(scan(feed, "30")) == [*range(30, 40)]
    assert (feed.faults["ring_overrun"], feed.ring_fill) == (1, 0)


@pytest.mark.parametrize(
    ("fate", "code", "words"),
    [
        ("crash", "source_crash", "ended with code 7"),
        ("raise", "source_crash", "KeyError"),
        ("return", "source_crash", "ended with code 0"),
        ("hang", "source_hang", "no sign of life"),
        ("give up", "gave_up", "gave up"),
    ],
)
def test_a_source_that_ends_fails_its_panel_once_and_is_started_again(feed, fate, code, words):
    before, whole = feed.faults.copy(), scan(feed, "50")
    broken = scan(feed, fate)
    assert outcome(broken) == code
    assert words in broken.fault.message
    after = scan(feed, "70")
    assert [outcome(whole), outcome(after)] == [[*range(50, 60)], [*range(70, 80)]]
    assert feed.faults - before == {code: 1}


def test_a_refused_trigger_makes_no_panel(feed):
    wait_until_ready(feed)
    assert feed.trigger("refuse") == "not now"
    assert feed.next_panel(0) is None


def test_a_released_row_cannot_be_read(feed):
    panel = scan(feed, "0")
    panel.release(10)
    with pytest.raises(ValueError, match="row 9 was released"):
        panel.read(9, 10)


def test_late_rows_fail_at_the_deadline_and_a_stop_fails_the_open_panel():
    with running(Puppet(), budget_s=0.01) as feed:
        panel = scan(feed, "dawdle")
        with pytest.raises(RowsMissingError, match="only 4 of 10 rows arrived"):
            panel.confirm()
    assert (panel.fault.code, +feed.faults) == ("stopped", {"rows_late": 1, "stopped": 1})
    with pytest.raises(SourceDownError, match="the station was stopped"):
        feed.trigger("0")


def test_a_panel_that_nobody_takes_is_held_up(feed):
    wait_until_ready(feed)
    assert not feed.held_up
    assert feed.trigger("0") is None
    with feed.changed:
        while not feed.held_up:
            feed.changed.wait(0.05)
    assert outcome(feed.next_panel(0)) == [*range(10)]
    assert not feed.held_up
