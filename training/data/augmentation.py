"""Changes to a scene that keep its labels true. None drops a label for being thin or small."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from training.data.scenes import Mark, Scene

Draw = Callable[[int, int], Scene]
"""Gives a scene of a width and a height."""


def mosaic(draw: Draw, size: int, rng: np.random.Generator) -> Scene:
    """Four scenes that meet at a random point of one square."""
    x, y = (int(v) for v in rng.integers(size // 4, size * 3 // 4, 2))
    marks: list[Mark] = []
    bands = []
    for top, height in ((0, y), (y, size - y)):
        parts = draw(x, height), draw(size - x, height)
        bands.append(np.concatenate([part.pixels for part in parts], axis=1))
        for left, part in zip((0, x), parts, strict=True):
            marks += [replace(mark, x=mark.x + left, y=mark.y + top) for mark in part.marks]
    return Scene(np.concatenate(bands), tuple(marks))


def with_margin(draw: Draw, size: int, rng: np.random.Generator) -> Scene:
    """A scene that ends inside the square, as at a plate's edge or in a padded tile."""
    width, height = (int(v) for v in rng.integers(size // 4, size - 1, 2))
    width, height = ((width, size), (size, height), (width, height))[rng.integers(3)]
    part = draw(width, height)
    darkness = rng.integers(1, 16) if rng.random() < 0.6 else 1
    pixels = rng.integers(darkness // 3, darkness, (size, size, part.pixels.shape[2]), np.uint8)
    pixels[:height, :width] = part.pixels
    return Scene(pixels, part.marks)


def flipped(scene: Scene, rng: np.random.Generator) -> Scene:
    """The scene mirrored along neither, either or both axes."""
    pixels, marks = scene.pixels, scene.marks
    height, width = pixels.shape[:2]
    if rng.random() < 0.5:
        pixels, marks = pixels[:, ::-1], tuple(replace(m, x=width - 1 - m.x) for m in marks)
    if rng.random() < 0.5:
        pixels, marks = pixels[::-1], tuple(replace(m, y=height - 1 - m.y) for m in marks)
    return Scene(pixels, marks)


def relit(scene: Scene, rng: np.random.Generator) -> Scene:
    """The scene under a brighter or a darker lamp."""
    table = np.arange(256) * np.exp(rng.uniform(-0.25, 0.25)) + rng.uniform(-10, 10)
    return Scene(table.clip(0, 255).astype(np.uint8)[scene.pixels], scene.marks)


def augmented(draw: Draw, size: int, mosaic_share: float, rng: np.random.Generator) -> Scene:
    """One square training scene."""
    choice = rng.random()
    if choice < mosaic_share:
        return flipped(mosaic(draw, size, rng), rng)
    if choice > 0.92:
        return flipped(with_margin(draw, size, rng), rng)
    return flipped(draw(size, size), rng)
