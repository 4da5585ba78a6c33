"""Sets the screen's thresholds, or finds that the model must run dense."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from engines.backends.cpu_screen import CpuScreen
from engines.card import ScreenCard
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.rows import Pixels
from inspection.tiling import Grid
from networks.screen import CELL_PX
from training.calibration import logit, sigmoid
from training.data.scenes import Mark, Scene, cut_marks
from training.objectives.presence import touched

LEAST_DEFECTS = 299
"""With none of these lost, losses are under 1% at 95% confidence."""
MARGIN = 2.0
"""In logits."""

_CHECK_EVERY = 4
_WEAKEST_KEPT = 40
_SURE = 0.99
_CLEAN_TILES = 1000

Finds = Callable[[Scene, Mark], bool]
"""Whether the detector finds a mark."""
Score = Callable[[Pixels, list[Mark]], list[float]]
"""From a tile and the parts of marks on it, to a score for each."""


class UnprovenError(Exception):
    """The evidence does not allow a threshold."""


@dataclass(frozen=True)
class Proof:
    defects: int
    weakest: float

    @property
    def threshold(self) -> float:
        return float(sigmoid(logit(self.weakest) - MARGIN))


@dataclass(order=True)
class _Sighting:
    faintness: float
    """A defect's score, negated so that a heap drops the strongest."""
    scene: Scene = field(compare=False)
    mark: Mark = field(compare=False)


def calibrate_screen(
    screen: CpuScreen,
    tile_px: int,
    held_out: Callable[[], Iterable[Scene]],
    finds: Finds,
    outlined: bool,
) -> ScreenCard:
    """Set the first look's threshold, then the second look's on the cells that reach it."""
    try:
        first = prove(partial(_first_look, screen), tile_px, held_out(), finds)
        second_look = partial(_second_look, screen, first.threshold)
        second = prove(second_look, tile_px, held_out(), finds) if outlined else first
    except UnprovenError as error:
        return ScreenCard(reason=str(error))
    second_threshold = second.threshold if outlined else None
    clean = (
        tile
        for scene in held_out()
        for box, tile in _tiles(scene.pixels, tile_px)
        if not any(mark.touches(box) for mark in scene.marks)
    )
    passed = [
        screen.suspects(tile, first.threshold, second_threshold)
        for tile in itertools.islice(clean, _CLEAN_TILES)
    ]
    return ScreenCard(
        threshold=first.threshold,
        second_threshold=second_threshold,
        reason="the screen lost no held-out defect that the detector finds",
        defects=min(first.defects, second.defects),
        weakest_defect=first.weakest,
        clean_share_passed=round(float(np.mean(passed)), 4) if passed else None,
    )


def prove(score: Score, tile_px: int, scenes: Iterable[Scene], finds: Finds) -> Proof:
    """Three quarters of the scenes set a threshold; on the rest it must lose nothing."""
    setting: list[_Sighting] = []
    checking: list[_Sighting] = []
    defects = 0
    for index, scene in enumerate(scenes):
        weakest = checking if index % _CHECK_EVERY == _CHECK_EVERY - 1 else setting
        marks = evidence(scene)
        defects += len(marks)
        for mark, best in zip(marks, _best(score, tile_px, scene.pixels, marks), strict=True):
            keep = heapq.heappush if len(weakest) < _WEAKEST_KEPT else heapq.heappushpop
            keep(weakest, _Sighting(-best, scene, mark))
    if defects < LEAST_DEFECTS:
        raise UnprovenError(f"only {defects} held-out defects; a screen needs {LEAST_DEFECTS}")

    def weakest_found(sightings: list[_Sighting]) -> float:
        for sighting in sorted(sightings, reverse=True):
            if finds(sighting.scene, sighting.mark):
                return -sighting.faintness
        raise UnprovenError("the detector finds too few defects to test the screen")

    set_by, checked = weakest_found(setting), weakest_found(checking)
    if checked < Proof(defects, set_by).threshold:
        raise UnprovenError("the screen lost a held-out defect that the detector finds")
    return Proof(defects, min(set_by, checked))


def evidence(scene: Scene) -> list[Mark]:
    """The marks of a promised size. Other tiles would see more of one that is cut."""
    return [mark for mark in scene.marks if mark.whole and mark.rated]


def clean_tiles(scene: Scene, tile_px: int) -> list[bool]:
    """For each of its tiles, whether no defect touches it."""
    return [
        not any(m.touches(box) for m in scene.marks) for box, _ in _tiles(scene.pixels, tile_px)
    ]


def _best(score: Score, tile_px: int, pixels: Pixels, marks: list[Mark]) -> list[float]:
    best = [0.0] * len(marks)
    for box, tile in _tiles(pixels, tile_px) if marks else ():
        window = box.left, box.top, box.width, box.height
        seen = {i: part for i, mark in enumerate(marks) for part in cut_marks([mark], *window)}
        for index, value in zip(seen, score(tile, list(seen.values())), strict=True):
            best[index] = max(best[index], value)
    return best


def _tiles(pixels: Pixels, tile_px: int) -> Iterator[tuple[Box, Pixels]]:
    grid = Grid(Box(0, 0, pixels.shape[1], pixels.shape[0]), tile_px, Recipe(name="any").overlap_px)
    for box in itertools.chain.from_iterable(map(grid.tiles, grid.bands)):
        yield box, pixels[box.top : box.bottom, box.left : box.right]


def _first_look(screen: CpuScreen, tile: Pixels, marks: list[Mark]) -> list[float]:
    """A defect is scored by its own cells, so it gets no help from others in its tile."""
    scores = screen.cell_scores(tile)
    return [float(scores[mark.index(CELL_PX)].max()) for mark in marks]


def _second_look(
    screen: CpuScreen, threshold: float, tile: Pixels, marks: list[Mark]
) -> list[float]:
    scores = screen.cell_scores(tile)
    found = []
    for mark in marks:
        best = 0.0
        for row, column in np.argwhere(touched([mark], CELL_PX, len(scores))).tolist():
            if best < _SURE and scores[row, column] >= threshold:
                best = max(best, screen.second_look(tile, row, column, CELL_PX))
        found.append(best)
    return found
