"""Small pieces of simulated plates, each with a look of its own."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from camera.simulator import flaws, surface
from camera.simulator.flaws import Shape
from camera.simulator.surface import Floats


def draw_patch(
    wh: tuple[int, int], defects: int, rng: np.random.Generator, distractions: bool = False
) -> tuple[NDArray[np.uint8], list[Shape]]:
    """A patch and about `defects` defects on it, which may run over its edges.

    With `distractions`, some patches also show what is neither a point nor a line: a stain, an area
    with no dots, or the place where two lattices meet.
    """
    look = surface.random_look(rng, grading=max(wh) / 3000)
    dots = surface.dot_centres(look, wh, rng)
    distraction = rng.random() if distractions else 1.0
    if distraction < 0.06:
        dots = surface.mirrored(dots, rng.uniform(0.5, 1) * wh[0], look)
    elif distraction < 0.11:
        dots = dots[np.hypot(*(dots - rng.random(2) * wh).T) > rng.uniform(25, 200)]
    light = surface.draw_dots(look, dots, wh, rng)
    gain = rng.uniform(0.62, 1.25)
    light *= (gain + _ramp(wh[0], rng)) * surface.column_gain(look, wh[0], rng)
    light *= 1 + _ramp(wh[1], rng)[:, None]
    if 0.11 <= distraction < 0.17:
        light *= _stain(wh, rng)
    light += surface.sensor_noise(light.shape, rng) * np.float32(look.noise_sigma)

    lit = replace(look, ground_level=look.ground_level * gain, dot_level=look.dot_level * gain)
    shapes = _defects(wh, defects, rng)
    for shape in shapes:
        flaws.shade(shape, lit, rng).paint(light)
    return surface.to_pixels(light), shapes


def _defects(wh: tuple[int, int], count: int, rng: np.random.Generator) -> list[Shape]:
    if count and rng.random() < 0.03:  # A dusty plate: many points, close together.
        dust = [flaws.point(rng.uniform(7, 11), rng) for _ in range(min(12 * count, 120))]
        return flaws.scatter(dust, wh, 4, rng)
    # A tile sees more pieces of long scratches than whole short ones.
    line_share = 0.45 if max(wh) < 200 else 0.6
    shapes = [flaws.random_shape(rng, 4 * max(wh), line_share=line_share) for _ in range(count)]
    shapes.sort(key=lambda shape: -shape.length_px)
    placed = flaws.scatter(shapes, wh, 8, rng)
    if placed and placed[0].kind == "line" and rng.random() < 0.08:  # Two parallel scratches.
        left, top, right, bottom = placed[0].box_xyxy
        apart = int(rng.integers(18, 45))
        shift = (0, apart) if right - left > bottom - top else (apart, 0)
        return [placed[0], placed[0].moved(*shift)]
    return placed


def _ramp(size: int, rng: np.random.Generator) -> Floats:
    return np.linspace(-size, size, size, dtype=np.float32) * np.float32(rng.normal(0, 6e-5))


def _stain(wh: tuple[int, int], rng: np.random.Generator) -> Floats:
    across, along = (
        np.exp(-(((np.arange(size) - rng.uniform(0, size)) / rng.uniform(30, 160)) ** 2))
        for size in wh
    )
    return np.asarray(1 + rng.uniform(-0.5, 0.5) * np.outer(along, across), np.float32)
