"""Procedural surfaces without defects, each (height, width), at no particular level or spread."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from training.data.stencils import Floats, between, noise, ramp

Size = tuple[int, int]
"""Height and width."""


def fractal(size: Size, rng: Generator, stretch: float = 1) -> Floats:
    """Cast, blasted or coated. Features are `stretch` times as high as they are wide."""
    values = np.zeros(size, np.float32)
    scale_px, falloff = between(1, 3, rng), rng.uniform(0.3, 1.1)
    for octave in range(rng.integers(1, 5)):
        across_px = scale_px * 2.6**octave
        values += falloff**octave * noise(size, across_px, across_px * stretch, rng)
    return values


def brushed(size: Size, rng: Generator) -> Floats:
    """Brushed, ground or rolled metal."""
    grain = noise(size, 1.3, 1.3, rng) * rng.uniform(0.1, 1.2)
    return fractal(size, rng, between(2, 120, rng)) + grain


def weave(size: Size, rng: Generator) -> Floats:
    """Plain, twill or knitted cloth: two or three gratings of uneven threads."""
    x, y = _coordinates(size)
    pitch_px, unevenness = between(3.5, 16, rng), rng.uniform(0.02, 0.2)
    x = x + noise(size, 30, 30, rng) * pitch_px * unevenness
    y = y + noise((size[0], 1), 1, 12, rng) * pitch_px * unevenness
    warp, weft = x * (2 * np.pi / pitch_px), y * (2 * np.pi / pitch_px / between(0.6, 2, rng))
    plain, twill = np.sin(warp) * np.sin(weft), np.sin(warp + weft * rng.uniform(-1, 1))
    threads = noise(size, pitch_px / 2, 8 * pitch_px, rng) * rng.uniform(0, 0.3)
    fibres = noise(size, 1.5, 1.5, rng) * rng.uniform(0.1, 0.5)
    share = rng.random()
    return np.asarray(2 * share * plain + (1 - share) * twill + threads + fibres)


def wood(size: Size, rng: Generator) -> Floats:
    """Growth rings cut along the trunk, and fibres."""
    ring_px = between(6, 50, rng)
    bend = noise(size, 90, between(100, 500, rng), rng) * rng.uniform(3, 25)
    rings = (_coordinates(size)[0] + bend) / ring_px
    late = rings - np.floor(rings)
    fibres = noise(size, 1.5, between(6, 50, rng), rng) * rng.uniform(0.05, 0.3)
    return np.asarray(cv2.blur(late * late, (3, 1)) + fibres)


def leaves(size: Size, rng: Generator) -> Floats:
    """Dead leaves: grains that hide one another, as in stone, flakes and leather."""
    values = np.zeros(size, np.float32)
    radius_px = between(5, 30, rng)
    count = min(int(size[0] * size[1] / radius_px**2), 700)
    places = rng.random((count, 2)) * size[::-1]
    radii = radius_px * (0.4 + rng.random(count) ** 2)
    circles = np.column_stack((places, radii)).astype(int).tolist()
    for (x, y, radius), level in zip(circles, rng.uniform(-1, 1, count).tolist(), strict=True):
        cv2.circle(values, (x, y), radius, level, -1)
    return values + noise(size, 1.5, 1.5, rng) * rng.uniform(0.05, 0.6)


def lattice(size: Size, rng: Generator) -> Floats:
    """Printed dots, perforations or a mesh, on a square or staggered grid."""
    x, y = _coordinates(size)
    pitch_px = between(6, 36, rng)
    across, along = (2 * np.pi / pitch_px * (at + rng.uniform(0, pitch_px)) for at in (x, y))
    waves = np.cos(across) + np.cos(along)
    if rng.random() < 0.5:
        waves = 2 * np.cos(across) * np.cos(along * 0.58)
    dots = ramp((waves - rng.uniform(-0.3, 1.5)) * pitch_px / 8)
    return dots * (1 + 0.06 * noise(size, pitch_px, pitch_px, rng))


_TEXTURES: tuple[Callable[[Size, Generator], Floats], ...] = (
    *(fractal, brushed, weave) * 2,
    wood,
    leaves,
    lattice,
)


def random_texture(size: Size, rng: Generator) -> Floats:
    """Any of them, lying along either axis or askew, with a spread of exactly 1."""
    texture = _TEXTURES[rng.integers(len(_TEXTURES))]
    values = texture(size, rng) if rng.random() < 0.5 else texture(size[::-1], rng).T
    if rng.random() < 0.25:
        turn = cv2.getRotationMatrix2D((size[1] / 2, size[0] / 2), rng.uniform(-45, 45), 1.42)
        values = np.asarray(cv2.warpAffine(values, turn, size[::-1], borderMode=cv2.BORDER_REFLECT))
    mean, spread = (figure.item() for figure in cv2.meanStdDev(values))
    return np.ascontiguousarray((values - mean) * (int(rng.choice((-1, 1))) / max(spread, 1e-3)))


def _coordinates(size: Size) -> tuple[Floats, Floats]:
    return np.arange(size[1], dtype=np.float32)[None], np.arange(size[0], dtype=np.float32)[:, None]
