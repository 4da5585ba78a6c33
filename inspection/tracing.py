"""Follows defects pixel by pixel, outward from where the detector saw them.

The work is done in blocks that are fixed to the frame, so an outline does not depend on the tiles.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box
from inspection.groups import connected
from inspection.outlines import Outline
from inspection.rows import Pixels, Strip

BLOCK_PX = 144
CONTEXT_PX = 24
WINDOW_PX = BLOCK_PX + 2 * CONTEXT_PX

_LEAST_COVER = 0.02
"""So low that a faint scratch stays in one piece where it crosses a dot."""
_LEAST_COMPACT_COVER = 0.2
_COMPACT_PX = 40
"""What is no longer than this has no faint stretch to bridge, and must not take in a nearby dot."""
_FOLLOW_PX = 8

Outliner = Callable[[Sequence[Pixels]], Sequence[NDArray[np.float32]]]
"""From windows of WINDOW_PX squared to the share of each of their pixels that a defect covers."""

_Block = tuple[int, int]


class Tracer:
    """Collects the outlines of one panel."""

    def __init__(self, region: Box, outliner: Outliner) -> None:
        self._region, self._outliner = region, outliner
        self._wanted: set[_Block] = set()
        self._done: set[_Block] = set()
        self.pieces: list[Outline] = []
        """The parts of outlines, each within one block."""
        self.pixels = 0
        """Of all pieces."""
        self._in_block: defaultdict[_Block, list[Outline]] = defaultdict(list)

    def trace(
        self, strip: Strip, boxes: Iterable[Box], check: Callable[[], None] = lambda: None
    ) -> None:
        """Outline what lies in the boxes and follow it as far as the strip reaches.

        What runs on below the strip is taken up by the next call. What runs on above it is marked
        as cut off. `check` is called between small steps, and may raise to end the work.
        """
        for box in boxes:
            self._want(box)
        while ready := sorted(block for block in self._wanted if self._in_hand(block, strip)):
            self._wanted.difference_update(ready)
            self._done.update(ready)
            windows = [self._window(block) for block in ready]
            covers = self._outliner([strip.cut(window) for window in windows])
            for block, window, cover in zip(ready, windows, covers, strict=True):
                check()
                part = _box(block) & self._region
                left, top, right, bottom = part.moved(-window.left, -window.top)
                for piece in _pieces(cover[top:bottom, left:right], part[:2], _LEAST_COVER):
                    if self._runs_on_above(piece, strip):
                        piece = replace(piece, cut_off=True)
                    self.pieces.append(piece)
                    self.pixels += len(piece.xy)
                    self._in_block[block].append(piece)
                    self._want(piece.reach.grown(_FOLLOW_PX))

    def pieces_at(self, box: Box) -> list[Outline]:
        near = (piece for block in box.cells(BLOCK_PX) for piece in self._in_block.get(block, ()))
        return [piece for piece in near if piece.reach.overlaps(box)]

    def outlines(self, check: Callable[[], None] = lambda: None) -> list[Outline]:
        """Everything traced so far."""
        return whole_outlines(self.pieces, check)

    def _want(self, box: Box) -> None:
        self._wanted.update(set((box & self._region).cells(BLOCK_PX)) - self._done)

    def _runs_on_above(self, piece: Outline, strip: Strip) -> bool:
        beside = (piece.reach.grown(1) & self._region).cells(BLOCK_PX)
        return any(b not in self._done and self._window(b).top < strip.box.top for b in beside)

    def _in_hand(self, block: _Block, strip: Strip) -> bool:
        return strip.box.holds(self._window(block) & self._region)

    def _window(self, block: _Block) -> Box:
        """Around the block, but pulled inside the region: padding would pass for a dark defect."""
        left, top, _, _ = _box(block).grown(CONTEXT_PX)
        left = max(min(left, self._region.right - WINDOW_PX), self._region.left)
        top = max(min(top, self._region.bottom - WINDOW_PX), self._region.top)
        return Box(left, top, left + WINDOW_PX, top + WINDOW_PX)


def whole_outlines(
    pieces: Sequence[Outline], check: Callable[[], None] = lambda: None
) -> list[Outline]:
    """The pieces that touch across blocks, made one."""
    owner: dict[tuple[int, int], int] = {}
    for index, piece in enumerate(pieces):
        check()
        on_border = ((piece.xy + 1) % BLOCK_PX < 2).any(axis=1)
        owner.update(((x, y), index) for x, y in piece.xy[on_border].tolist())

    def links() -> Iterator[tuple[int, int]]:
        for (x, y), index in owner.items():
            check()
            for dx, dy in ((1, -1), (1, 0), (1, 1), (0, 1)):
                if (x + dx, y + dy) in owner:
                    yield index, owner[x + dx, y + dy]

    outlines: list[Outline] = []
    for group in connected(pieces, links()):
        check()
        outlines += _tightened(Outline.joined(group))
    return outlines


def _box(block: _Block) -> Box:
    return Box(0, 0, BLOCK_PX, BLOCK_PX).moved(block[0] * BLOCK_PX, block[1] * BLOCK_PX)


def _pieces(
    cover: NDArray[np.float32], corner_xy: Sequence[int], least: float
) -> Iterator[Outline]:
    covered = cover >= least
    if not covered.any():
        return
    labels = cv2.connectedComponents(covered.view(np.uint8))[1][covered]
    xy, values = (np.argwhere(covered)[:, ::-1] + corner_xy).astype(np.int32), cover[covered]
    order = labels.argsort(kind="stable")
    for start, stop in pairwise(np.bincount(labels).cumsum().tolist()):
        yield Outline(xy[order[start:stop]], values[order[start:stop]])


def _tightened(outline: Outline) -> Iterator[Outline]:
    if outline.cover.max() < _LEAST_COMPACT_COVER:
        return
    reach = outline.reach
    if max(reach.width, reach.height) > _COMPACT_PX:
        yield outline
        return
    cover = np.zeros((reach.height, reach.width), np.float32)
    x, y = (outline.xy - reach[:2]).T
    cover[y, x] = outline.cover
    yield from _pieces(cover, reach[:2], _LEAST_COMPACT_COVER)
