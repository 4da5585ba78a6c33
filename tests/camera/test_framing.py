import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from camera.framing.edge import EdgeFramer
from camera.framing.protocol import Loss
from camera.framing.triggered import FrameFramer, SoftwareFramer, UntriggeredRowsError
from inspection.geometry import Box
from inspection.results import Fault
from tests.camera.recording import Recording, block, numbered

LOST = Fault(code="lost", message="")
seeded = settings(derandomize=True, deadline=None)


@seeded
@given(st.integers(1, 30), st.integers(1, 12), st.booleans(), st.sets(st.integers(0, 40)))
def test_lost_buffers_fail_just_the_frames_that_they_belong_to(rows, buffer_rows, full, lost):
    """With `full`, the camera fills a frame's last buffer up with rows that nobody wants."""
    out = Recording()
    framer, expected, index, missing = FrameFramer(out.writer, rows, buffer_rows), [], 0, 0
    for first in range(0, 600, 100):
        expected.append(first)
        for top in range(first, first + rows, buffer_rows):
            if index in lost:
                expected[-1], missing = "lost", missing + 1
            else:
                if missing:
                    framer.lose(Loss(missing, LOST))
                bottom = top + buffer_rows if full else min(top + buffer_rows, first + rows)
                framer.take(block(numbered(top, bottom)))
                missing = 0
            index += 1
    framer.lose(Loss(missing, LOST))
    assert out.outcomes() == expected
    assert not framer.expecting


def test_a_short_buffer_ends_a_frame_and_an_empty_one_begins_none():
    out = Recording()
    framer = FrameFramer(out.writer, 8, 4)
    for top, bottom in ((0, 3), (10, 14), (14, 18), (18, 18), (20, 24), (24, 24), (30, 34)):
        framer.take(block(numbered(top, bottom)))
    assert out.outcomes() == ["short_frame", 10, "short_frame", "open"]


def test_a_software_trigger_is_refused_until_even_a_failed_frame_has_passed():
    out, fired = Recording(), []
    framer = SoftwareFramer(out.writer, 8, 4, lambda: fired.append(True))
    assert framer.trigger("A") is None
    framer.lose(Loss(1, LOST))
    assert framer.trigger("B") == "the last frame is still being scanned"
    framer.take(block(numbered(4, 8)))
    assert framer.trigger("C") is None
    for top in (8, 12):
        framer.take(block(numbered(top, top + 4)))
    framer.lose(Loss(3, LOST))
    assert ([p.part_id for p in out.panels], out.outcomes()) == (["A", "C"], ["lost", 8])
    assert len(fired) == 2
    with pytest.raises(UntriggeredRowsError):
        framer.take(block(numbered(16, 20)))


def conveyor(rows, *lit):
    """Numbered rows, whose last two columns are bright from each top to each bottom in `lit`."""
    pixels = numbered(0, rows)
    for top, bottom in lit:
        pixels[top:bottom, 2:] = 100
    return pixels


def edge_framer():
    """For frames of 400 rows, with a plate of 200 at row 100."""
    out = Recording()
    return out, EdgeFramer(out.writer, (4, 400), Box(2, 100, 4, 300), 24)


@seeded
@given(
    st.lists(st.integers(16, 700), min_size=1, max_size=8),
    st.lists(st.integers(1, 1500), min_size=1, max_size=5),
)
def test_each_plate_lands_at_the_roi_however_close_and_whatever_the_buffers(gaps, buffers):
    edges = list(itertools.accumulate((200 + gap for gap in gaps), initial=100))
    pixels = conveyor(edges[-1] + 300, *((edge, edge + 200) for edge in edges))
    out, framer = edge_framer()
    sizes = itertools.cycle(buffers)
    while len(pixels):
        taken, pixels = np.split(pixels, [next(sizes)])
        framer.take(block(taken))
    assert out.outcomes() == [edge - 100 for edge in edges]
    assert out.faults == []


def test_neither_dirt_on_the_belt_nor_a_dark_band_on_a_plate_is_an_edge():
    out, framer = edge_framer()
    framer.take(block(conveyor(1200, (150, 165), (500, 560), (600, 700))))
    assert out.outcomes() == [400]


@pytest.mark.parametrize(
    ("lost_at", "outcomes"),
    [
        (50, [150, 750]),
        (200, ["edge_missed", 750]),
        (240, ["edge_missed", 750]),
        (350, ["lost", 750]),
        (500, ["lost", 750]),
        (600, [150, 750]),
    ],
)
def test_a_loss_in_free_running_fails_only_the_frame_that_it_falls_in(lost_at, outcomes):
    out, framer = edge_framer()
    pixels = conveyor(1200, (250, 450), (850, 1050))
    framer.take(block(pixels[:lost_at]))
    framer.lose(Loss(1, LOST))
    framer.take(block(pixels[lost_at + 20 :]))
    assert out.outcomes() == outcomes
    assert out.faults[0] == "lost"


def test_a_loss_where_two_frames_overlap_fails_both():
    out, framer = edge_framer()
    framer.take(block(conveyor(380, (100, 300), (330, 380))))
    framer.lose(Loss(1, LOST))
    assert out.outcomes() == ["lost", "lost"]


def test_a_conveyor_that_looks_like_one_endless_plate_is_a_problem_until_a_gap_comes():
    out, framer = edge_framer()
    pixels = conveyor(1700, (0, 1000), (1300, 1500))
    framer.take(block(pixels[:900]))
    assert "raise edge_level" in out.problem
    framer.take(block(pixels[900:]))
    assert (out.problem, out.outcomes()) == (None, ["edge_missed", 1200])
    assert out.faults == ["edge_missed", "no_gap"]


def test_a_plate_close_behind_a_scrap_gets_a_record():
    out, framer = edge_framer()
    for rows in np.split(conveyor(1600, (200, 220), (320, 520), (1000, 1200)), 16):
        framer.take(block(rows))
    assert out.outcomes() == [100, "edge_missed", 900]
