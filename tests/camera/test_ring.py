"""The ring, and the writer that fills it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from camera.ring import Ring
from tests.camera.recording import Recording, block, numbered


def test_rows_that_wrap_round_come_in_two_spans_and_read_as_one():
    ring = Ring(10, 4)
    first, second = ring.spans(27, 32)
    first[:], second[:] = numbered(0, 3), numbered(3, 5)
    assert ring.read(27, 32)[:, 1].tolist() == [0, 1, 2, 3, 4]
    assert ring.read(5, 5).shape == (0, 4)


def test_a_release_is_never_taken_back():
    ring = Ring(10, 4)
    ring.release(7)
    ring.release(3)
    assert (ring.has_room(17), ring.has_room(18)) == (True, False)


def test_rows_outside_a_panel_are_dropped():
    out = Recording()
    out.writer.write(*block(numbered(0, 5)))
    out.writer.begin(3)
    out.writer.write(*block(numbered(5, 10)))
    assert (out.outcomes(), out.written) == ([5], 3)


def test_a_panel_that_the_next_one_cuts_short_fails():
    out = Recording()
    for top, bottom in ((0, 2), (2, 5)):
        out.writer.begin(3)
        out.writer.write(*block(numbered(top, bottom)))
    assert out.outcomes() == ["short_frame", 2]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 20), st.integers(0, 20)), max_size=40))
def test_an_unread_row_is_never_overwritten_and_only_a_full_ring_overruns(steps):
    out, unread = Recording(ring_rows=16), []
    for number, (rows, read) in enumerate(steps):
        fits, pixels = len(unread) + rows <= 16, numbered(20 * number, 20 * number + rows)
        out.writer.begin(rows)
        out.writer.write(*block(pixels))
        assert out.panels[-1].fault == (None if fits else "ring_overrun")
        unread += pixels.tolist() * fits
        assert out.ring.read(out.ring.released, out.written).tolist() == unread
        out.ring.release(min(out.ring.released + read, out.written))
        del unread[:read]
