import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspection.geometry import Box
from inspection.records import InputError
from inspection.tiling import Grid, origins


@pytest.mark.parametrize(
    ("extent", "expected"),
    [
        (200, (0,)),
        (640, (0,)),
        (641, (0, 1)),
        (1270, (0, 630)),
        (1271, (0, 630, 631)),
        (18064, (*range(0, 17011, 630), 17424)),
    ],
)
def test_the_last_tile_is_pulled_back_to_the_edge(extent, expected):
    assert origins(extent, 640, 10) == expected


def test_the_17_inch_plate_has_29_by_22_tiles():
    grid = Grid(Box(1418, 3468, 14966, 21532), 640, 10)
    assert (len(grid.bands), len(grid.lefts), len(grid)) == (29, 22, 638)
    assert grid.tiles(grid.bands[-1])[-1] == (14326, 20892, 14966, 21532)


def test_an_overlap_of_a_whole_tile_is_refused():
    with pytest.raises(InputError, match="from 0 to 63, not 64"):
        origins(100, 64, 64)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 150), st.integers(1, 150), st.integers(8, 64), st.integers(0, 4))
def test_every_pixel_is_in_a_full_size_tile(width, height, tile_px, overlap_px):
    grid = Grid(Box(5, 7, 5 + width, 7 + height), tile_px, overlap_px)
    seen = np.zeros((170, 170), bool)
    for tile in (tile for band in grid.bands for tile in grid.tiles(band)):
        assert (tile.width, tile.height) == (min(tile_px, width), min(tile_px, height))
        seen[tile.top : tile.bottom, tile.left : tile.right] = True
    assert seen[7 : 7 + height, 5 : 5 + width].all()
    assert seen.sum() == width * height
