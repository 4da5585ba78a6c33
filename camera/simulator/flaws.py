"""Simulated defects, each a sparse set of pixels with its true size."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from camera.simulator.surface import Floats, Look
from inspection.geometry import Box

Ints = NDArray[np.int64]
Kind = Literal["point", "line"]

KINDS: tuple[Kind, ...] = ("point", "line")
SMALLEST_RATED_PX = 7.0
LEAST_CONTRAST = 20.0
_FRINGE_PX = 2.5


@dataclass(frozen=True)
class Shape:
    """Pixels in and around a defect. `depth_px` is the distance to its edge, positive inside."""

    kind: Kind
    x: Ints
    y: Ints
    depth_px: Floats
    length_px: float
    width_px: float

    @property
    def cover(self) -> Floats:
        """The share of each pixel that the defect covers."""
        return np.asarray(np.clip(self.depth_px + 0.5, 0, 1))

    @property
    def box_xyxy(self) -> Box:
        x, y = self.x[self.depth_px > 0], self.y[self.depth_px > 0]
        return Box(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1)

    def softened(self, softness_px: float) -> Floats:
        """How strongly each pixel shows the defect through a lens in focus, from 0 to 1."""
        # The logistic curve stands in for a Gaussian blur's edge; a narrow shape has two edges.
        near, far = (
            0.5 + 0.5 * np.tanh(depth / (2 * softness_px))
            for depth in (self.depth_px, self.depth_px - self.width_px)
        )
        return (near - far).astype(np.float32)

    def moved(self, dx: int, dy: int) -> "Shape":
        return replace(self, x=self.x + dx, y=self.y + dy)


@dataclass(frozen=True)
class Flaw:
    """A shape that turns each of its pixels into `pixel * gain + lift`."""

    shape: Shape
    gain: Floats
    lift: Floats

    def paint(self, rows: NDArray[np.float32] | NDArray[np.uint8], top: int = 0) -> None:
        """Paint the part that falls on `rows`, whose first row is row `top` of the image."""
        x, y = self.shape.x, self.shape.y - top
        on = (x >= 0) & (x < rows.shape[1]) & (y >= 0) & (y < rows.shape[0])
        at = y[on], x[on]
        rows[at] = np.clip(rows[at] * self.gain[on] + self.lift[on], 0, 255)


def point(width_px: float, rng: np.random.Generator) -> Shape:
    """An ellipse, a square or an irregular speck, about the origin."""
    form = rng.choice(("ellipse", "speck", "square"), p=(0.65, 0.27, 0.08))
    length_px = width_px * max(1.0, rng.uniform(0.9, 1.9 if form == "speck" else 1.5))
    reach = int(length_px * 0.75 + _FRINGE_PX) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    turn = 0.0 if form == "square" else rng.uniform(0, np.pi)
    place = (x - rng.random() + 1j * (y - rng.random())) * np.exp(-1j * turn)
    if form == "square":
        depth = np.minimum(length_px / 2 - abs(place.real), width_px / 2 - abs(place.imag))
    else:
        bearing = np.angle(place)
        radius = 0.5 / np.hypot(np.cos(bearing) / length_px, np.sin(bearing) / width_px)
        if form == "speck":
            for lobes in (3, 4, 5):
                radius *= 1 + rng.uniform(0, 0.13) * np.sin(lobes * bearing + rng.uniform(0, 7))
        depth = radius - abs(place)
    if form == "speck":
        inside = place[depth > 0]
        length_px, width_px = float(np.ptp(inside.real)) + 0.7, float(np.ptp(inside.imag)) + 0.7
    near = depth > -_FRINGE_PX
    return Shape("point", x[near], y[near], depth[near].astype(np.float32), length_px, width_px)


def scratch(length_px: float, width_px: float, rng: np.random.Generator) -> Shape:
    """A straight or bent scratch with round ends, its middle at the origin."""
    share = np.linspace(-0.5, 0.5, int(length_px - width_px) + 2)
    heading = np.full_like(share, rng.uniform(0, np.pi))
    course = rng.random()
    if course < 0.2:  # Conveyors and guides scratch along the axes, and so along rows of dots.
        heading[:] = rng.choice((0, np.pi / 2)) + rng.normal(0, 0.03) * (course < 0.1)
    elif course < 0.8:
        heading += rng.normal(0, 0.35) * share + rng.normal(0, 0.5) * share**2
    step = np.exp(1j * heading) * (length_px - width_px) / (len(share) - 1)
    path = np.cumsum(step)
    path += complex(*rng.random(2)) - path[len(path) // 2]

    reach = int(width_px / 2 + _FRINGE_PX) + 1
    dy, dx = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    pixel = np.round(path)[:, None] + (dx + 1j * dy)
    away = (pixel - path[:, None]) * np.exp(-1j * heading)[:, None]
    # A pixel belongs to the step that it lies beside, or to the end that it lies beyond.
    beside = abs(away.real) < 0.6
    beside[0] |= away[0].real < 0
    beside[-1] |= away[-1].real > 0
    depth = width_px / 2 - np.hypot((abs(away.real) - 0.6).clip(min=0), away.imag)
    near = beside & (depth > -_FRINGE_PX)
    places, first = np.unique(pixel[near], return_index=True)
    ragged = rng.normal(0, rng.choice((0, 0.1, 0.25)), len(first))
    x, y = places.real.astype(np.int64), places.imag.astype(np.int64)
    return Shape(
        "line", x, y, (depth[near][first] + ragged).astype(np.float32), length_px, width_px
    )


def random_shape(
    rng: np.random.Generator, longest_px: float, smallest_px: float = 3.0, line_share: float = 0.4
) -> Shape:
    """A point or a scratch, most often near the limit of what must be found."""
    if rng.random() < line_share:
        length_px = float(np.exp(rng.uniform(np.log(30), np.log(longest_px))))
        width_px = max(2.0, rng.uniform(1.5, 6)) if rng.random() < 0.96 else rng.uniform(6, 10)
        return scratch(max(length_px, 6 * width_px), width_px, rng)
    size = rng.random()
    if size < 0.1:
        return point(rng.uniform(smallest_px, SMALLEST_RATED_PX), rng)
    return point(SMALLEST_RATED_PX + min(rng.exponential(3 if size < 0.9 else 16), 60), rng)


def shade(shape: Shape, look: Look, rng: np.random.Generator) -> Flaw:
    """Make a shape bright or dark, most often faintly so."""
    softness = 0.6 * (rng.uniform(0.5, 1.0) if rng.random() < 0.85 else rng.uniform(0.1, 0.5))
    alpha = shape.softened(softness)
    tiny = shape.kind == "point" and shape.width_px < SMALLEST_RATED_PX - 1
    mode = rng.random()
    if mode < 0.08:  # Opaque: hides the dots behind it.
        level = rng.uniform(0, 0.4 * look.ground_level) if mode < 0.04 else rng.uniform(235, 255)
        return Flaw(shape, 1 - alpha, alpha * np.float32(level))
    if mode < 0.38:
        least = 0.7 if tiny else max(0.25, LEAST_CONTRAST / look.ground_level)
        dimming = least + (0.95 - least) * rng.random() ** 2
        return Flaw(shape, 1 - alpha * np.float32(dimming), alpha * 0)
    # A bright point must outshine or outsize the plate's own dots, or nothing could tell it apart.
    least = LEAST_CONTRAST
    if shape.kind == "point":
        least = look.dot_level + 60 if tiny else max(least, 280 / shape.width_px)
    lift = least + 130 * rng.random() ** 3
    return Flaw(shape, np.ones_like(alpha), alpha * np.float32(lift))


def scatter(
    shapes: list[Shape], wh: tuple[int, int], clearance_px: int, rng: np.random.Generator
) -> list[Shape]:
    """Move shapes to random places on a patch, leaving out any for which there is no room.

    No two come within `clearance_px`. A shape may run over the patch's edge.
    """
    taken: set[int] = set()
    around = np.add.outer(np.arange(-1, 2) << 32, np.arange(-1, 2)).ravel()
    placed = []
    for shape in shapes:
        for _ in range(4):
            moved = shape.moved(int(rng.integers(wh[0])), int(rng.integers(wh[1])))
            cells = np.unique((moved.y // clearance_px << 32) + moved.x // clearance_px)
            if taken.isdisjoint(cells.tolist()):
                taken.update(np.add.outer(cells, around).ravel().tolist())
                placed.append(moved)
                break
    return placed
