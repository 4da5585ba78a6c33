"""A user's images as a data set. With no labelled defect among them, defects are painted on."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspection.records import InputError
from inspection.tiling import origins
from training.data.augmentation import Turns, pasted, relit, viewed
from training.data.catalog import Catalog, Sample
from training.data.forms.labels import UNNAMED_CLASS
from training.data.hard_spots import HardSpots
from training.data.painting import painted
from training.data.scenes import Mark, Scene, cut_marks
from training.data.sizing import choose_sizes

_ON_DEFECT = 0.6
_PASTED = 0.3
_PAINTED = 0.3
"""Shares of the windows: around a labelled defect, and of the rest, given another defect."""
_BLOCK_PIXELS = 4 << 20
_MOST_NORMAL_PIXELS = 128 << 20
_LEAST_PAINTED_SCENES = 60
_UPRIGHT = 0.25
"""A class whose boxes' mean log aspect is further from zero has a direction."""


class FolderData:
    simulated = False

    def __init__(self, catalog: Catalog) -> None:
        self.name, self.classes, self.channels = catalog.name, catalog.classes, catalog.channels
        self._learn, self._held_out = catalog.learn, catalog.held_out
        content = [
            [(s.picture.digest, s.corner_xy, [(m.kind, m.box_xyxy) for m in s.marks]) for s in part]
            for part in (self._learn, self._held_out)
        ]
        self.fingerprint = hashlib.sha256(repr((self.classes, content)).encode()).hexdigest()
        by_kind: defaultdict[int, list[tuple[Sample, Mark]]] = defaultdict(list)
        for sample in self._learn:
            for mark in sample.marks:
                if mark.rated:
                    by_kind[mark.kind].append((sample, mark))
        self._defects = list(by_kind.values())
        self.painted_only = not self._defects
        if self.painted_only:
            self.classes = (UNNAMED_CLASS,)
        if not (self._held_out and (self.painted_only or any(s.marks for s in self._held_out))):
            raise InputError(
                f"{catalog.name} has too few images: training needs at least 2 different ones "
                f"{'' if self.painted_only else 'with a defect, '}so that one can be held out"
            )
        # Rare classes come up more often than they occur, but too seldom to be learned by rote.
        self._kind_odds = np.cumsum([len(marks) ** 0.5 for marks in self._defects])
        self._area_odds = np.cumsum([sample.width * sample.height for sample in self._learn])
        boxes = [
            np.array([(mark.box_xyxy.width, mark.box_xyxy.height) for _, mark in marks])
            for marks in self._defects
        ]
        images_wh = np.array([(sample.width, sample.height) for sample in self._learn])
        boxes_wh = np.concatenate([np.zeros((0, 2), np.int64), *boxes])
        self.tile_px, self.shrink, self.crop_px = choose_sizes(images_wh, boxes_wh)
        self.hard_spots = HardSpots(self._learn, self.channels, self.tile_px)
        boxed = any(mark.boxed for marks in self._defects for _, mark in marks[:1])
        aspects = [abs(np.log(wh[:, 0] / wh[:, 1]).mean()) for wh in boxes]
        self._turns = Turns(
            zoom=0.3 if boxed else 0.15,
            tilt_rad=0.03 if boxed else 0.12,
            quarter=bool(aspects) and max(aspects) < _UPRIGHT,
        )

    def draw(self, width: int, height: int, defects: float, rng: np.random.Generator) -> Scene:
        hard = self.hard_spots.share and rng.random() < self.hard_spots.share
        if hard or (self._defects and rng.random() < _ON_DEFECT):
            scene, mark = self.hard_spots.draw(rng) if hard else self._defect(rng)
            return relit(viewed(scene, width, height, self._turns, rng, around=mark), rng)
        sample = self._learn[_pick(self._area_odds, rng)]
        window = viewed(sample.scene(self.channels), width, height, self._turns, rng)
        if self.painted_only:
            window = _with_painted(window, int(rng.poisson(min(defects / 2, 3))), rng)
        elif rng.random() < _PASTED:
            window = pasted(window, *self._defect(rng), self._turns, rng)
        elif self.classes == (UNNAMED_CLASS,) and rng.random() < _PAINTED:
            window = _with_painted(window, 1, rng)
        return relit(window, rng)

    def normal(self) -> Iterator[Scene]:
        """Of a large set, an even sample."""
        samples = (*self._learn, *self._held_out)
        every = -(-sum(sample.width * sample.height for sample in samples) // _MOST_NORMAL_PIXELS)
        return itertools.islice(self._blocks(samples), 0, None, every)

    def held_out(self) -> Iterator[Scene]:
        if not self.painted_only:
            yield from self._blocks(self._held_out)
            return
        rng = np.random.default_rng(0)
        for turn in range(-(-_LEAST_PAINTED_SCENES // len(self._held_out))):
            for scene in self._blocks(self._held_out):
                yield _with_painted(scene, 3, rng)
                if not turn:
                    yield scene

    def _defect(self, rng: np.random.Generator) -> tuple[Scene, Mark]:
        marks = self._defects[_pick(self._kind_odds, rng)]
        sample, mark = marks[rng.integers(len(marks))]
        return sample.scene(self.channels), mark

    def _blocks(self, samples: Iterable[Sample]) -> Iterator[Scene]:
        """A frame comes in parts, those with defects first, so that time and memory are bounded."""
        for sample in samples:
            scene = sample.scene(self.channels)
            if sample.width * sample.height <= _BLOCK_PIXELS:
                yield scene
                continue
            width = min(sample.width, _BLOCK_PIXELS // min(sample.height, 2048))
            height = min(sample.height, _BLOCK_PIXELS // width)
            corners = [
                (left, top)
                for top in origins(sample.height, height, 0)
                for left in origins(sample.width, width, 0)
            ]
            corners.sort(key=lambda xy: not cut_marks(scene.marks, xy[0], xy[1], width, height))
            yield from (scene.cut(left, top, width, height) for left, top in corners)


def _pick(cumulative_odds: NDArray[Any], rng: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative_odds, rng.random() * cumulative_odds[-1]))


def _with_painted(scene: Scene, count: int, rng: np.random.Generator) -> Scene:
    scene = painted(scene, count, rng)
    return replace(scene, marks=tuple(replace(mark, kind=0) for mark in scene.marks))
