"""Shapes of synthetic defects. Each is the share of every pixel of a small patch that it covers."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from camera.simulator import flaws
from camera.simulator.surface import sensor_noise

Floats = NDArray[Any]
"""32 bits each. OpenCV's type stubs cannot say so."""


class Stencil(NamedTuple):
    cover: Floats
    grain_wh: tuple[int, int]
    """The window over which it stands out best from a texture."""


def between(low: float, high: float, rng: Generator) -> float:
    """A random size: each doubling is as likely as any other."""
    return float(low * (max(high, low) / low) ** rng.random())


def noise(shape: tuple[int, ...], across_px: float, along_px: float, rng: Generator) -> Floats:
    """Smooth noise of about unit spread, with features of the given width and height."""
    height, width = shape[:2]
    coarse = sensor_noise((int(height / along_px) + 2, int(width / across_px) + 2), rng)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))


def ramp(values: Floats) -> Floats:
    return np.asarray(np.clip(values, 0, 1), np.float32)


def spot(reach_px: int, rng: Generator) -> Stencil:
    """A speck, sharp or out of focus."""
    width_px = between(5, min(18, reach_px / 2), rng)
    shape = flaws.point(width_px, rng)
    return _of_shape(shape, rng.uniform(1, 3), max(round(0.7 * width_px), 4))


def scratch(reach_px: int, rng: Generator) -> Stencil:
    width_px = between(1.8, 8, rng)
    length_px = max(between(24, 1.3 * reach_px, rng), 6 * width_px)
    return _of_shape(flaws.scratch(length_px, width_px, rng), 1.5, max(round(width_px), 3))


def blob(least_px: float, most_px: float, softness: float, rng: Generator) -> Stencil:
    """A round or long region with a ragged edge. `softness` is that edge's share of the radius."""
    size_px, stretch = between(least_px, most_px, rng), between(1, 4, rng)
    width, height = rng.permutation([size_px, max(size_px / stretch, 0.7 * least_px)])
    # Large regions are drawn small and enlarged, which costs a fraction.
    step = max(min(width, height) / 40, 1)
    x, y = (np.linspace(-1.4, 1.4, int(1.4 * n / step), dtype=np.float32) for n in (width, height))
    depth = 1 - np.sqrt(x**2 + (y[:, None] + rng.uniform(-0.3, 0.3) * x) ** 2)
    for lobes, strength in ((5, 0.35), (14, 0.15)):
        lobe_px = max(min(depth.shape) / lobes, 1.5)
        depth += noise(depth.shape, lobe_px, lobe_px, rng) * rng.uniform(0, strength)
    border = np.minimum(1.4 - abs(x), 1.4 - abs(y)[:, None])
    edge = max(softness, 2 / min(width, height))
    cover = ramp(np.minimum(depth / edge + 0.5, 5 * border))
    cover = np.asarray(cv2.resize(cover, (int(1.4 * width), int(1.4 * height))))
    grain = int(np.clip(0.5 * min(width, height), 4, 15))
    return Stencil(cover, (grain, grain))


def crack(reach_px: int, rng: Generator) -> Stencil:
    """A jagged line with thinner branches."""

    def walk(start: complex, heading: float, length_px: float) -> np.ndarray:
        steps = int(length_px / 4) + 2
        turns = heading + rng.normal(0, 0.45, steps) + np.cumsum(rng.normal(0, 0.08, steps))
        return np.asarray(start + 4 * np.cumsum(np.append(0, np.exp(1j * turns))))

    length_px, heading = between(28, reach_px, rng), rng.uniform(0, 2 * np.pi)
    paths = [walk(0, heading, length_px)]
    for _ in range(rng.integers(4)):
        fork = heading + rng.choice((-1, 1)) * rng.uniform(0.4, 1.2)
        paths.append(walk(rng.choice(paths[0]), fork, length_px * rng.uniform(0.1, 0.45)))
    points = [np.stack((path.real, path.imag), axis=1) for path in paths]
    first, last = np.vstack(points).min(axis=0) - 4, np.vstack(points).max(axis=0) + 4
    canvas = np.zeros((last - first).astype(int)[::-1], np.uint8)
    thickness = int(rng.integers(1, 4))
    for index, line in enumerate(points):
        thick = max(thickness - (index > 0), 1)
        cv2.polylines(canvas, [(line - first).astype(np.int32)], False, 255, thick, cv2.LINE_AA)
    return Stencil(ramp(canvas / np.float32(200)), (3, 3))


def streak(reach_px: int, rng: Generator) -> Stencil:
    """A band along an axis, such as a missing or doubled thread. It may wander and fade."""
    length, width_px = int(between(20, 1.6 * reach_px, rng)), between(2, 14, rng)
    width_px = min(width_px, length / 6)
    x = np.arange(-int(width_px / 2) - 4, int(width_px / 2) + 5, dtype=np.float32)
    y = np.arange(length, dtype=np.float32)[:, None]
    middle = noise((length, 1), 1, 40, rng) * rng.uniform(0, 1.2)
    ends = ramp(np.minimum(y + 1, length - y) / 5)
    cover = ramp((width_px / 2 - abs(x - middle)) / rng.uniform(1, 2) + 0.6) * ends
    grain = max(round(width_px), 3), 12
    if rng.random() < 0.5:
        return Stencil(np.ascontiguousarray(cover.T), grain[::-1])
    return Stencil(cover, grain)


def _of_shape(shape: flaws.Shape, edge_px: float, grain_px: int) -> Stencil:
    x, y = shape.x - shape.x.min(), shape.y - shape.y.min()
    cover = np.zeros((y.max() + 1, x.max() + 1), np.float32)
    cover[y, x] = ramp(shape.depth_px / edge_px + 0.6)
    return Stencil(cover, (grain_px, grain_px))
