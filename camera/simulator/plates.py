"""Whole simulated frames, cheap enough to stream beside the inspection."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.simulator import flaws, surface
from camera.simulator.flaws import Flaw
from camera.simulator.surface import Look
from inspection.geometry import Box

FRAME_WH = (16384, 25000)
PLATE = Box(1418, 3468, 1418 + 13548, 3468 + 18064)

_PERIOD_PX = 509
"""The surface repeats across the plate. A prime, so that each tile sees another part of it."""
_DRAWN_ROWS = 1024
_BLOCK_ROWS = 64
_UNIT_GAIN = 200
_CLEARANCE_PX = 40
_SIGMAS_APART = 5


class SimulatedFrame:
    """A plate on a dark conveyor, with known defects. The same seed gives the same pixels."""

    def __init__(
        self,
        seed: int | tuple[int, ...],
        defects: int,
        frame_wh: tuple[int, int] = FRAME_WH,
        plate: Box = PLATE,
        look: Look | None = None,
    ) -> None:
        """Without `look`, the seed chooses one."""
        rng = np.random.default_rng(seed)
        (self.width, self.height), self.plate = frame_wh, plate
        self.look = look or product_look(rng)
        self._strip = _periodic_strip(self.look, plate.height, rng)
        falloff = 1 - rng.uniform(0.05, 0.3) * np.linspace(-1, 1, plate.width) ** 2
        gain = falloff * surface.column_gain(self.look, plate.width, rng) * rng.uniform(0.9, 1.1)
        self._gain = np.tile(np.rint(gain * _UNIT_GAIN).astype(np.uint8), (_BLOCK_ROWS, 1))
        self._conveyor = rng.integers(3, 10, (_BLOCK_ROWS, self.width), np.uint8)
        self.flaws = _flaws(self.look, plate, defects, rng)

    def render(self, top: int, out: NDArray[np.uint8]) -> None:
        """Fill `out`, (rows, width), with the frame's rows from `top` on."""
        left, first, right, last = self.plate
        row, end = top, top + len(out)
        while row < end:
            edges = (end, row - row % _BLOCK_ROWS + _BLOCK_ROWS, first, last)
            stop = min(edge for edge in edges if edge > row)
            block = out[row - top : stop - top]
            conveyor = self._conveyor[row % _BLOCK_ROWS :][: len(block)]
            if first <= row < last:
                block[:, :left], block[:, right:] = conveyor[:, :left], conveyor[:, right:]
                repeats = self.plate.width // _PERIOD_PX + 1
                even = cv2.repeat(self._strip[row - first : stop - first], 1, repeats)
                gain, lit = self._gain[: len(block)], block[:, left:right]
                cv2.multiply(even[:, : self.plate.width], gain, lit, scale=1 / _UNIT_GAIN)
            else:
                block[:] = conveyor
            row = stop
        for flaw in self.flaws:
            flaw.paint(out, top)

    def pixels(self) -> NDArray[np.uint8]:
        frame = np.empty((self.height, self.width), np.uint8)
        self.render(0, frame)
        return frame


def product_look(rng: np.random.Generator) -> Look:
    """Dots that run together look like defects. Training sees such looks, the line does not."""
    look = surface.random_look(rng, grading=0.4)
    pitch_px = min(look.pitch_px) * look.row_spacing
    sigma_px = max(min(look.dot_sigma_px, pitch_px / _SIGMAS_APART), 1.0)
    room = max(1 - _SIGMAS_APART * sigma_px / pitch_px, 0)
    return replace(look, dot_sigma_px=sigma_px, jitter=min(look.jitter, room / 2))


def _periodic_strip(look: Look, height: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """One period of the surface, whose right edge continues into its left."""
    # Turn and scale the lattice by a hair, so that one period across is one of its own vectors.
    pitch = look.pitch_px[0]
    rows = 2 * round(-np.sin(look.angle_rad) * _PERIOD_PX / (2 * pitch * look.row_spacing))
    dots_along = round(np.cos(look.angle_rad) * _PERIOD_PX / pitch - rows * look.shear)
    period = complex(dots_along + rows * look.shear, rows * look.row_spacing)
    pitch = _PERIOD_PX / abs(period)
    even = replace(look, pitch_px=(pitch, pitch), angle_rad=-float(np.angle(period)), jitter=0.0)

    # The pitch is graded by stretching the lattice along the plate.
    y = np.arange(-32, height + 32)
    unstretched = np.cumsum(np.linspace(1, look.pitch_px[0] / look.pitch_px[1], len(y)))
    dots = surface.dot_centres(even, (_PERIOD_PX, int(unstretched[-1])), rng)
    dots = dots[(dots[:, 0] >= 0) & (dots[:, 0] < _PERIOD_PX)]
    dots += rng.uniform(-look.jitter, look.jitter, dots.shape) * pitch
    dots[:, 1] = np.interp(dots[:, 1], unstretched, y)

    strip = np.empty((height, _PERIOD_PX), np.uint8)
    lamp = np.linspace(1, rng.uniform(0.85, 1.1), height, dtype=np.float32)[:, None]
    for top in range(0, height, _DRAWN_ROWS):
        rows = slice(top, min(top + _DRAWN_ROWS, height))
        near = dots[(dots[:, 1] > top - 16) & (dots[:, 1] < rows.stop + 16)]
        near = np.concatenate([near + np.array((turn * _PERIOD_PX, -top)) for turn in (-1, 0, 1)])
        light = surface.draw_dots(look, near, (_PERIOD_PX, rows.stop - top), rng) * lamp[rows]
        cv2.scaleAdd(surface.sensor_noise(light.shape, rng), look.noise_sigma, light, light)
        strip[rows] = surface.to_pixels(light)
    return strip


def _flaws(look: Look, plate: Box, count: int, rng: np.random.Generator) -> list[Flaw]:
    """`count` defects that lie wholly on the plate; fewer only if it has no room for them."""
    longest_px = max(min(2500, plate.width // 2, plate.height // 2), 40)
    shapes = [flaws.random_shape(rng, longest_px) for _ in range(2 * count + 8)]
    placed = flaws.scatter(shapes, (plate.width, plate.height), _CLEARANCE_PX, rng)
    moved = (shape.moved(plate.left, plate.top) for shape in placed)
    inside = [s for s in moved if plate.holds(s.box_xyxy.grown(3))]
    return [flaws.shade(shape, look, rng) for shape in inside[:count]]
