"""Copies of a few pieces of a live plate, taken while its rows are in hand."""

import logging
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engines.sweep import Band
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.rows import Pixels, Rows
from inspection.tiling import Grid
from service.proof.optics import Reading, detail_of, edge_width_px

TILES = 8
PLACES = 9

_log = logging.getLogger(__name__)
_SHARES = (1 / 6, 1 / 2, 5 / 6)
_WINDOW_PX = 192
_EDGE_ROWS = 96
_EDGE_REACH_PX = 48


class Tile(NamedTuple):
    box: Box
    pixels: Pixels
    screened_out: bool


class Place(NamedTuple):
    window: Pixels
    edge: Pixels | None
    """Its columns run from outside the plate to inside it."""

    def reading(self) -> Reading:
        edge_px = None if self.edge is None else edge_width_px(self.edge)
        return Reading(edge_px, detail_of(self.window))


@dataclass
class Sample:
    """Tiles from anywhere on the plate, and the same `PLACES` of every plate, for the focus."""

    recipe: Recipe
    rng: np.random.Generator
    tiles: list[Tile] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    _chosen: list[int] = field(default_factory=list)

    def witness(self, grid: Grid, band: Band, rows: Rows) -> None:
        try:
            self._take_tiles(grid, band)
            self._take_places(grid, band.box, rows)
        except Exception:  # It would become a fault of the panel.
            _log.exception("a plate could not be sampled")

    def _take_tiles(self, grid: Grid, band: Band) -> None:
        if not self._chosen:
            self._chosen = self.rng.choice(len(grid), min(TILES, len(grid)), False).tolist()
        first = grid.bands.index(band.box) * len(grid.lefts)
        for column in (number - first for number in self._chosen):
            if 0 <= column < len(grid.lefts):
                left, box = grid.lefts[column], grid.tiles(band.box)[column]
                pixels = band.pixels[:, left : left + grid.tile_px].copy()
                self.tiles.append(Tile(box, pixels, band.scans[column].result().candidates is None))

    def _take_places(self, grid: Grid, band: Box, rows: Rows) -> None:
        region = grid.region
        for share in _SHARES[len(self.places) // len(_SHARES) :]:
            middle = region.top + int(share * region.height)
            if middle >= band.bottom:
                return
            top = max(min(middle - _WINDOW_PX // 2, band.bottom - _WINDOW_PX), band.top)
            pixels = rows.read(top, min(top + _WINDOW_PX, band.bottom))
            left_edge, right_edge = self._edges(pixels[:_EDGE_ROWS], region)
            for across, edge in zip(_SHARES, (left_edge, None, right_edge), strict=True):
                left = region.left + max(int(across * region.width) - _WINDOW_PX // 2, 0)
                window = pixels[:, left : min(left + _WINDOW_PX, region.right)]
                self.places.append(Place(window.copy(), edge))

    def _edges(self, pixels: Pixels, region: Box) -> tuple[Pixels | None, Pixels | None]:
        roi, plate = self.recipe.roi, self.recipe.plate
        if not (roi and plate.edges):
            return None, None
        inwards = _EDGE_REACH_PX + roi.width - plate.size_in(roi.box)[0]
        left = pixels[:, max(region.left - _EDGE_REACH_PX, 0) : region.left + inwards]
        right = pixels[:, max(region.right - inwards, 0) : region.right + _EDGE_REACH_PX]
        return left.copy(), right[:, ::-1].copy()
