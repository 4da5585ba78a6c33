"""How well the outliner's pixels agree with a mask."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box
from inspection.rows import Pixels
from inspection.tracing import BLOCK_PX, CONTEXT_PX, WINDOW_PX
from training.data.scenes import Scene


class Overlap(NamedTuple):
    """Counts of pixels."""

    labelled: int
    outlined: int
    both: int


def overlap(
    scene: Scene, boxes: Iterable[Box], outliner: Callable[[Pixels], NDArray[np.float32]]
) -> Overlap | None:
    """What the outliner covers by half inside `boxes`, against the marks. None if one is a box.

    It works block by block, and never holds a mask of the whole frame.
    """
    if any(mark.boxed for mark in scene.marks):
        return None
    height, width = scene.pixels.shape[:2]
    cores = [y * width + x for x, y in (mark.core for mark in scene.marks)]
    labelled = np.unique(np.concatenate([np.empty(0, np.int64), *cores]))
    blocks: defaultdict[tuple[int, int], list[Box]] = defaultdict(list)
    for box in boxes:
        for cell in box.cells(BLOCK_PX):
            blocks[cell].append(box)
    outlined = both = 0
    for (column, row), near in blocks.items():
        block = Box(0, 0, BLOCK_PX, BLOCK_PX).moved(column * BLOCK_PX, row * BLOCK_PX)
        corner = np.minimum(np.array(block[:2]) - CONTEXT_PX, np.array((width, height)) - WINDOW_PX)
        left, top = corner.clip(min=0).tolist()
        cover = outliner(scene.pixels[top : top + WINDOW_PX, left : left + WINDOW_PX])
        inside = np.zeros(cover.shape, np.bool_)
        for box in near:
            part = (box & block & Box(0, 0, width, height)).moved(-left, -top)
            inside[part.top : part.bottom, part.left : part.right] = True
        y, x = np.nonzero(inside & (cover >= 0.5))
        places = (y + top) * width + x + left
        outlined += len(places)
        both += int((labelled.searchsorted(places, "right") - labelled.searchsorted(places)).sum())
    return Overlap(len(labelled), outlined, both)
