"""Procedural materials with synthetic defects: an endless data set for starting weights."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from camera.simulator.surface import sensor_noise, to_pixels
from inspection.rows import Pixels
from training.data import boards
from training.data.painting import PAINTED_KINDS, painted
from training.data.scenes import Mark, Scene
from training.data.stencils import Floats, between, noise, ramp
from training.data.textures import random_texture

_HELD_OUT_STREAM = 0x4D415445
_BOARD_SHARE = 0.2
_TRACE_KINDS = boards.BOARD_KINDS[:4]
"""A pinhole or an island touches no edge, and is a spot like any other."""


class Materials:
    name = fingerprint = "materials"
    simulated = True
    painted_only = False
    classes: tuple[str, ...] = PAINTED_KINDS + _TRACE_KINDS
    channels = 1
    hard_spots = None
    tile_px, shrink, crop_px = 256, 1, 160

    def draw(self, width: int, height: int, defects: float, rng: Generator) -> Scene:
        count = int(rng.poisson(defects))
        if rng.random() < _BOARD_SHARE:
            return _board(width, height, 2 * count, rng)
        return painted(Scene(_photographed(_surface(width, height, rng), rng), ()), count, rng)

    def normal(self) -> Iterator[Scene]:
        rng = np.random.default_rng((_HELD_OUT_STREAM, 0))
        for _ in range(300):
            yield self.draw(self.tile_px, self.tile_px, 0, rng)

    def held_out(self) -> Iterator[Scene]:
        rng = np.random.default_rng((_HELD_OUT_STREAM, 1))
        for index in range(1500):
            yield self.draw(self.tile_px, self.tile_px, 3 * (index % 3 > 0), rng)


def _surface(width: int, height: int, rng: Generator) -> Floats:
    """A texture under uneven light, at times with the edge of the part in view."""
    size, level = (height, width), rng.uniform(45, 205)
    light = level + random_texture(size, rng) * between(2, 0.35 * min(level, 255 - level), rng)
    light *= 1 + noise(size, between(120, 500, rng), between(120, 500, rng), rng) * (
        0.2 * rng.random() ** 2
    )
    if rng.random() < 0.12:
        turn = np.pi / 2 * rng.integers(4) + rng.normal(0, rng.choice((0.01, 0.4)))
        x, y = (np.arange(n, dtype=np.float32) - n / 2 for n in (width, height))
        beyond = x * float(np.cos(turn)) + y[:, None] * float(np.sin(turn))
        outside = ramp((beyond - rng.uniform(0.1, 0.45) * min(size)) / between(1, 8, rng))
        light += outside * (float(rng.choice((-20, 280, rng.uniform(10, 240)))) - light)
    return light


def _board(width: int, height: int, count: int, rng: Generator) -> Scene:
    copper = boards.draw_board(width, height, rng)
    # Copper is always the darker, or nothing would tell a nick from a spur.
    classes = {"pinhole": "bright-spot", "island": "dark-spot"}
    free, marks = np.ones_like(copper), list[Mark]()
    for _ in range(3 * count):
        if len(marks) < count and (found := boards.damage(copper, free, rng)):
            name, (x, y) = found
            kind = Materials.classes.index(classes.get(name, name))
            marks.append(Mark(kind, x, y, np.ones(len(x), np.float32)))
    cover = cv2.blur(copper.astype(np.float32), (3, 3))
    if rng.random() < 0.6:
        ragged = cover + noise(cover.shape, 2, 2, rng).clip(-2, 2) * rng.uniform(0, 0.2)
        return Scene((ragged < 0.5).view(np.uint8)[..., None] * np.uint8(255), tuple(marks))
    light = rng.uniform(130, 230) * (1 - cover * rng.uniform(0.35, 0.9))
    light *= 1 + random_texture(cover.shape, rng) * rng.uniform(0, 0.07)
    return Scene(_photographed(light.astype(np.float32), rng), tuple(marks))


def _photographed(light: Floats, rng: Generator) -> Pixels:
    if rng.random() < 0.3:
        light = np.asarray(cv2.GaussianBlur(light, (5, 5), rng.uniform(0.5, 1.3)))
    return to_pixels(light + sensor_noise(light.shape, rng) * between(0.5, 5, rng))[..., None]
