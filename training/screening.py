"""Sets the screen's threshold, or finds that the model must run dense."""

import heapq
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engines.card import ScreenCard
from inspection.geometry import Box
from inspection.rows import Pixels
from inspection.tiling import Grid
from networks.screen import CELL_PX
from training.calibration import logit, sigmoid
from training.data.scenes import Mark, Scene

LEAST_DEFECTS = 299
"""With none of these lost, losses are under 1% at 95% confidence."""
MARGIN = 1.0
"""In logits."""

_CHECK_EVERY = 4
_WEAKEST_KEPT = 40


@dataclass(order=True)
class _Sighting:
    faintness: float
    """The screen's score on a defect, negated so that a heap drops the strongest."""
    scene: Scene = field(compare=False)
    mark: Mark = field(compare=False)


def calibrate_screen(
    screen: Callable[[Pixels], NDArray[np.float32]],
    tile_px: int,
    scenes: Iterable[Scene],
    detector_finds: Callable[[Scene, Mark], bool],
) -> ScreenCard:
    """Three quarters of the scenes set the threshold; on the rest it must lose nothing.

    A defect is scored by its own cells, so it gets no help from others in its tile.
    """
    setting: list[_Sighting] = []
    checking: list[_Sighting] = []
    clean: list[float] = []
    defects = 0
    for index, scene in enumerate(scenes):
        weakest = checking if index % _CHECK_EVERY == _CHECK_EVERY - 1 else setting
        marks = [mark for mark in scene.marks if mark.required]
        scores, tile_scores = _score(screen, tile_px, scene.pixels, marks)
        clean += [] if scene.marks else tile_scores
        defects += len(marks)
        for mark, score in zip(marks, scores, strict=True):
            keep = heapq.heappush if len(weakest) < _WEAKEST_KEPT else heapq.heappushpop
            keep(weakest, _Sighting(-score, scene, mark))
    if defects < LEAST_DEFECTS:
        reason = f"only {defects} held-out defects; a screen needs {LEAST_DEFECTS}"
        return ScreenCard(reason=reason, defects=defects)

    def weakest_found(sightings: list[_Sighting]) -> float | None:
        found = (s for s in sorted(sightings, reverse=True) if detector_finds(s.scene, s.mark))
        return next((-sighting.faintness for sighting in found), None)

    set_by, checked = weakest_found(setting), weakest_found(checking)
    if set_by is None or checked is None:
        return ScreenCard(reason="the detector finds too few defects to test it", defects=defects)
    weakest_defect = min(set_by, checked)
    if logit(checked) < logit(set_by) - MARGIN:
        reason = "the screen lost a held-out defect that the detector finds"
        return ScreenCard(reason=reason, defects=defects, weakest_defect=weakest_defect)
    threshold = float(sigmoid(logit(weakest_defect) - MARGIN))
    return ScreenCard(
        threshold=threshold,
        reason="the screen lost no held-out defect that the detector finds",
        defects=defects,
        weakest_defect=weakest_defect,
        clean_share_passed=round(float(np.mean(np.array(clean) >= threshold)), 4)
        if clean
        else None,
    )


def _score(
    screen: Callable[[Pixels], NDArray[np.float32]], tile_px: int, pixels: Pixels, marks: list[Mark]
) -> tuple[list[float], list[float]]:
    """The screen's best score on each mark, and on each tile."""
    grid = Grid(Box(0, 0, pixels.shape[1], pixels.shape[0]), tile_px, overlap_px=10)
    on_marks, on_tiles = [0.0] * len(marks), []
    for tile in itertools.chain.from_iterable(map(grid.tiles, grid.bands)):
        cells = screen(pixels[tile.top : tile.bottom, tile.left : tile.right])
        on_tiles.append(float(cells.max()))
        for index, mark in enumerate(marks):
            if seen := mark.cut(tile.left, tile.top, tile.width, tile.height):
                best = float(cells[seen.y // CELL_PX, seen.x // CELL_PX].max())
                on_marks[index] = max(on_marks[index], best)
    return on_marks, on_tiles
