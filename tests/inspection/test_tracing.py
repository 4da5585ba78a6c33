import numpy as np

from inspection.geometry import Box
from inspection.rows import Strip
from inspection.tracing import Tracer


def traced(cover, boxes, band_rows=300):
    """With an outliner that takes each grey level for a percentage."""
    region = Box(0, 0, cover.shape[1], cover.shape[0])
    tracer = Tracer(region, lambda windows: [w[..., 0] / np.float32(100) for w in windows])
    strip = Strip()
    for top in range(0, len(cover), band_rows):
        band = Box(0, top, region.right, top + band_rows) & region
        strip.extend(band, cover[top : top + band_rows, :, None], keep_rows=band_rows)
        tracer.trace(strip, [box for box in boxes if band.top <= box.top < band.bottom])
    return sorted(outline.box for outline in tracer.outlines())


def test_a_scratch_is_followed_from_its_first_box_through_faint_stretches_and_later_bands():
    cover = np.zeros((1000, 1000), np.uint8)
    steps = np.arange(20, 980)
    cover[steps, steps] = np.where(steps % 200 < 170, 100, 4)
    assert traced(cover, [Box(20, 20, 60, 60)]) == [(20, 20, 970, 970)]


def test_a_faint_link_does_not_join_a_point_to_the_dot_beside_it():
    cover = np.zeros((200, 200), np.uint8)
    cover[140:148, 140:148], cover[143, 148:152], cover[142:146, 152:156] = 100, 4, 60
    assert traced(cover, [Box(140, 140, 148, 148)]) == [(140, 140, 148, 148), (152, 142, 156, 146)]
