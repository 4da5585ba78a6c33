"""Which defects are painted into copies of live tiles, and how."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.simulator import flaws
from camera.simulator.defocus import blur_kernel
from engines.card import ClassCard, ModelCard
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.records import Record
from inspection.rows import Pixels

TIMES_LIMIT = (1.0, 1.5)
CONTRASTS = (0.1, 0.14, 0.2, 0.28, 0.4, 0.56, 0.8)
"""Shares of the light level. The faintest are past what a model finds, so a loss shows early."""

_SOFTNESS_PX = 0.45
_SCRATCH_FROM = 4
"""Length over width."""


class Probe(Record):
    kind: str
    length_px: float
    width_px: float
    times_limit: float
    contrast: float


def limit_px(kind: ClassCard, recipe: Recipe) -> tuple[float, float] | None:
    """Length and width of the smallest defect that counts. None if the card promises none."""
    if kind.smallest_length_px is None or kind.smallest_width_px is None:
        return None
    tables = [limits.sizes.get(kind.name) for limits in (recipe, *recipe.zones)]
    mm_per_px = max(recipe.mm_per_px.across, recipe.mm_per_px.along)
    length_mm = min(table.ignore_up_to.length_mm or 0 if table else 0 for table in tables)
    width_mm = min(table.ignore_up_to.width_mm or 0 if table else 0 for table in tables)
    width_px = max(kind.smallest_width_px, width_mm / mm_per_px)
    return max(kind.smallest_length_px, length_mm / mm_per_px, width_px), width_px


def probes_for(card: ModelCard, recipe: Recipe) -> tuple[Probe, ...]:
    """One plate's probes: of the smallest compact class, and of the smallest long one."""
    limits = [(size, kind.name) for kind in card.classes if (size := limit_px(kind, recipe))]
    smallest = {}
    for (length_px, width_px), name in sorted(limits, key=lambda one: -math.prod(one[0])):
        if length_px * TIMES_LIMIT[-1] <= card.tile_px / 3:
            smallest[length_px >= _SCRATCH_FROM * width_px] = name, length_px, width_px
    return tuple(
        Probe(
            kind=name,
            length_px=round(length_px * times, 2),
            width_px=round(width_px * times, 2),
            times_limit=times,
            contrast=contrast,
        )
        for (name, length_px, width_px), times, contrast in product(
            smallest.values(), TIMES_LIMIT, CONTRASTS
        )
    )


@dataclass(frozen=True)
class Stamp:
    """One probe at its place in a tile. It can be painted through any lens."""

    shape: flaws.Shape
    contrast: float
    """Negative for a dark defect."""

    @classmethod
    def tries(cls, probe: Probe, wh: tuple[int, int], rng: np.random.Generator) -> Iterator[Self]:
        """The probe in a random form and turn, at some random places."""
        if probe.length_px >= _SCRATCH_FROM * probe.width_px:
            shape = flaws.scratch(probe.length_px, probe.width_px, rng)
        else:
            shape = flaws.point(max(math.sqrt(probe.length_px * probe.width_px), 2), rng)
        contrast = probe.contrast * float(rng.choice((-1, 1)))
        for x, y in rng.integers(wh, size=(64, 2)).tolist():
            if (moved := shape.moved(x, y)).cover.max() > 0.5:
                yield cls(moved, contrast)

    @property
    def box(self) -> Box:
        return self.shape.box_xyxy

    def on(self, tile: Pixels, blur_px: float) -> Pixels:
        """A copy of `tile`. The defect takes the tile's own light, and is blurred by `blur_px`."""
        around = self.box.grown(4 + math.ceil(3 * blur_px))
        alpha: NDArray[np.float32] = np.zeros((around.height, around.width), np.float32)
        lift = self.shape.softened(_SOFTNESS_PX)
        flaws.Flaw(self.shape.moved(-around.left, -around.top), lift * 0, lift).paint(alpha)
        kernel = blur_kernel(blur_px)
        cv2.sepFilter2D(alpha.copy(), -1, kernel, kernel, alpha)
        seen = around & Box(0, 0, tile.shape[1], tile.shape[0])
        inner = seen.moved(-around.left, -around.top)
        change = self.contrast * alpha[inner.top : inner.bottom, inner.left : inner.right, None]
        painted = tile.copy()
        patch = painted[seen.top : seen.bottom, seen.left : seen.right]
        # A dark defect dims what lies behind it; a bright one scatters the light around it.
        light = patch if self.contrast < 0 else np.median(patch, axis=(0, 1))
        patch[:] = np.clip(np.rint(patch + change * light), 0, 255)
        return painted
