import numpy as np
import pytest

from inspection.geometry import Box
from inspection.rows import Strip
from inspection.tracing import Tracer


def outlines(cover, boxes, band_rows=300):
    """With an outliner that takes each grey level for a percentage."""
    region = Box(0, 0, cover.shape[1], cover.shape[0])
    tracer = Tracer(region, lambda windows: [w[..., 0] / np.float32(100) for w in windows])
    strip = Strip()
    for top in range(0, len(cover), band_rows):
        band = Box(0, top, region.right, top + band_rows) & region
        strip.extend(band, cover[top : top + band_rows, :, None], keep_rows=band_rows)
        tracer.trace(strip, [box for box in boxes if band.top <= box.top < band.bottom])
    return tracer.outlines()


def traced(cover, boxes):
    return sorted(outline.box for outline in outlines(cover, boxes))


def test_a_scratch_is_followed_from_its_first_box_through_faint_stretches_and_later_bands():
    cover = np.zeros((1000, 1000), np.uint8)
    steps = np.arange(20, 980)
    cover[steps, steps] = np.where(steps % 200 < 170, 100, 4)
    assert traced(cover, [Box(20, 20, 60, 60)]) == [(20, 20, 970, 970)]


def test_a_faint_link_does_not_join_a_point_to_the_dot_beside_it():
    cover = np.zeros((200, 200), np.uint8)
    cover[140:148, 140:148], cover[143, 148:152], cover[142:146, 152:156] = 100, 4, 60
    assert traced(cover, [Box(140, 140, 148, 148)]) == [(140, 140, 148, 148), (152, 142, 156, 146)]


@pytest.mark.parametrize("top", range(0, 1400, 70))
def test_a_scratch_detected_only_at_its_far_end_is_whole_or_known_to_be_cut_off(top):
    cover = np.zeros((1500, 300), np.uint8)
    cover[top:1480, 100:103] = 100
    (outline,) = outlines(cover, [Box(100, 1440, 103, 1480)])
    assert outline.cut_off == (outline.box.top > top) == (top < 1008)
