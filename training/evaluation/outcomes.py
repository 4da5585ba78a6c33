"""An image's labels beside what the pipeline made of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from engines.pipeline import Inspector, Options
from engines.workers import in_order
from inspection.geometry import Box, BoxIndex
from inspection.recipes import Recipe
from inspection.results import Defect, Result
from inspection.rows import ArrayRows
from training.data.scenes import Mark, Scene

LEAST_SCORE = 0.02
WHOLE_IMAGE = Recipe(name="whole-image")
_TOUCH_PX = 2
_SHARED_BYTES = 32 << 20
"""A larger image is inspected alone, so that memory does not grow with the cores."""

Value = TypeVar("Value")


@dataclass(frozen=True)
class Outcome:
    """One image's labels and its result, which lists defects down to LEAST_SCORE."""

    marks: tuple[Mark, ...]
    result: Result

    def touching(self, mark: Mark) -> list[Defect]:
        """The defects on a mark, whatever their kind and however well they fit."""
        return self._on_marks[id(mark)] if id(mark) in self._on_marks else self._search(mark)

    def best_for(self, mark: Mark) -> Defect | None:
        """The highest-scoring defect that touches a mark."""
        return max(self.touching(mark), key=lambda defect: defect.score, default=None)

    def finds(self, mark: Mark, least_score: float) -> bool:
        return any(defect.score >= least_score for defect in self.touching(mark))

    def false_defects(self) -> list[Defect]:
        """Those that touch no mark."""
        true = {id(defect) for mark in self.marks for defect in self.touching(mark)}
        return [defect for defect in self.result.defects if id(defect) not in true]

    def _search(self, mark: Mark) -> list[Defect]:
        x, y = mark.x, mark.y
        reach = Box(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1)
        return [d for d in self._index.touching(reach) if mark.touches(d.box_xyxy.grown(_TOUCH_PX))]

    @cached_property
    def _on_marks(self) -> dict[int, list[Defect]]:
        return {id(mark): self._search(mark) for mark in self.marks}

    @cached_property
    def _index(self) -> BoxIndex[Defect]:
        index: BoxIndex[Defect] = BoxIndex(256)
        for defect in self.result.defects:
            index.add(defect.box_xyxy.grown(_TOUCH_PX), defect)
        return index


def run(inspector: Inspector, scenes: Iterable[Scene]) -> Iterator[Outcome]:
    """Every tile goes to the detector."""
    return for_each(lambda scene: dense(inspector, scene), scenes, inspector.threads)


def dense(inspector: Inspector, scene: Scene) -> Outcome:
    return inspected(inspector, scene, Options(min_score=LEAST_SCORE))


def inspected(inspector: Inspector, scene: Scene, options: Options) -> Outcome:
    inspection = inspector.inspect(ArrayRows(scene.pixels), WHOLE_IMAGE, options)
    return Outcome(scene.marks, inspection.result)


def for_each(job: Callable[[Scene], Value], scenes: Iterable[Scene], cores: int) -> Iterator[Value]:
    return in_order(job, scenes, cores, lambda scene: scene.pixels.nbytes <= _SHARED_BYTES)


def scored(mark: Mark) -> bool:
    return mark.required and mark.rated


def kind_of(defect: Defect, classes: Sequence[str]) -> int:
    """With a single class, whatever the model calls a defect is that class."""
    return classes.index(defect.kind) if len(classes) > 1 else 0
