"""Where the tiles of a region lie."""

from dataclasses import dataclass
from functools import cached_property

from inspection.geometry import Box
from inspection.records import InputError


def origins(extent_px: int, tile_px: int, overlap_px: int) -> tuple[int, ...]:
    """Where tiles start along one axis. The last is pulled back to the edge, so none is a sliver.

    An extent below one tile gets one tile, which reaches beyond it.
    """
    if not 0 <= overlap_px < tile_px:
        raise InputError(f"overlap_px must be from 0 to {tile_px - 1}, not {overlap_px}")
    last = max(extent_px - tile_px, 0)
    return (*range(0, last, tile_px - overlap_px), last)


@dataclass(frozen=True)
class Grid:
    region: Box
    tile_px: int
    overlap_px: int

    @cached_property
    def lefts(self) -> tuple[int, ...]:
        """Where each tile of a band starts, from the region's left edge."""
        return origins(self.region.width, self.tile_px, self.overlap_px)

    @cached_property
    def bands(self) -> tuple[Box, ...]:
        """The part of the region under each row of tiles, in the frame's coordinates."""
        left, top, right, _ = self.region
        return tuple(
            Box(left, top + offset, right, top + offset + self.tile_px) & self.region
            for offset in origins(self.region.height, self.tile_px, self.overlap_px)
        )

    def tiles(self, band: Box) -> list[Box]:
        """A band's tiles without any padding, in the frame's coordinates."""
        square = Box(band.left, band.top, band.left + self.tile_px, band.top + self.tile_px)
        return [square.moved(left, 0) & band for left in self.lefts]

    def __len__(self) -> int:
        return len(self.bands) * len(self.lefts)
