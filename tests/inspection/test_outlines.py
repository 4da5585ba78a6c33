import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from inspection.geometry import Box
from inspection.outlines import Outline

PLACES = st.integers(0, 12)
BOXES = st.builds(Box, *[st.integers(-2, 15)] * 4)


def holds(box, x, y):
    return box.left <= x < box.right and box.top <= y < box.bottom


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(PLACES, PLACES), min_size=1, max_size=60, unique=True), BOXES)
def test_a_box_parts_an_outline_and_keeps_the_order_of_its_pixels(pixels, box):
    outline = Outline(np.int32(pixels), np.arange(len(pixels), dtype=np.float32))
    inside = [i for i, xy in enumerate(pixels) if holds(box, *xy)]
    outside = [i for i in range(len(pixels)) if i not in inside]
    part = outline.within(box)
    assert (part.cover.tolist() if part else []) == inside
    assert outline.touches(box) == bool(inside)
    assert outline.without([box]).cover.tolist() == (outside or inside)
