"""The plate simulator as an endless data set."""

from collections.abc import Iterator

import numpy as np

from camera.simulator.flaws import KINDS, SMALLEST_RATED_PX, Shape
from camera.simulator.patches import draw_patch
from training.data.scenes import Mark, Scene, cut_marks

_HELD_OUT_STREAM = 0x48454C44


class SimulatedPlates:
    name = fingerprint = "simulator"
    simulated = True
    painted_only = False
    classes: tuple[str, ...] = KINDS
    channels = 1
    hard_spots = None
    tile_px, shrink, crop_px = 640, 1, 128

    def draw(self, width: int, height: int, defects: float, rng: np.random.Generator) -> Scene:
        return simulated_scene(width, height, int(rng.poisson(defects)), rng, distractions=True)

    def normal(self) -> Iterator[Scene]:
        rng = np.random.default_rng((_HELD_OUT_STREAM, 0))
        for _ in range(600):
            yield simulated_scene(self.tile_px, self.tile_px, 0, rng)

    def held_out(self) -> Iterator[Scene]:
        return simulated_tiles(6000, (_HELD_OUT_STREAM, 1))


def simulated_tiles(count: int, seed: tuple[int, ...]) -> Iterator[Scene]:
    """Tiles for measuring. Each is of another plate, and every third is good."""
    rng = np.random.default_rng(seed)
    size = SimulatedPlates.tile_px
    for index in range(count):
        yield simulated_scene(size, size, 4 * (index % 3 > 0), rng)


def simulated_scene(
    width: int, height: int, defects: int, rng: np.random.Generator, distractions: bool = False
) -> Scene:
    pixels, shapes = draw_patch((width, height), defects, rng, distractions)
    return Scene(pixels[..., None], cut_marks(map(_mark, shapes), 0, 0, width, height))


def _mark(shape: Shape) -> Mark:
    on = shape.cover > 0
    rated = shape.kind == "line" or shape.width_px >= SMALLEST_RATED_PX
    return Mark(KINDS.index(shape.kind), shape.x[on], shape.y[on], shape.cover[on], rated=rated)
