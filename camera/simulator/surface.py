"""The surface of a good plate: a lattice of light-extracting dots on an even ground."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

PITCH_RANGE_PX = (7.0, 24.0)
_BLUR_REACH_PX = 8
_NOISE_BANK_SIZE = 1 << 22


@dataclass(frozen=True)
class Look:
    """One product under one lamp. Levels are 8-bit grey levels."""

    pitch_px: tuple[float, float]
    """At the first and at the last lattice row."""
    row_spacing: float
    """Distance between lattice rows, in pitches."""
    stagger: float
    """Shift of every second row, in pitches."""
    shear: float
    """Shift of each row against the one before, in pitches."""
    jitter: float
    """Largest random shift of a dot along each axis, in pitches."""
    angle_rad: float
    dot_sigma_px: float
    dot_level: float
    dot_spread: float
    """Relative standard deviation of the dots' brightness."""
    ground_level: float
    noise_sigma: float
    column_gain_sigma: float


def random_look(rng: np.random.Generator, grading: float = 0.6) -> Look:
    """Any look that the simulator knows; the pitch changes by a factor of up to e**grading."""
    first = float(np.exp(rng.uniform(*np.log(PITCH_RANGE_PX))))
    last = float(np.clip(first * np.exp(rng.uniform(-grading, grading)), *PITCH_RANGE_PX))
    return Look(
        pitch_px=(first, last),
        row_spacing=float(rng.choice((1.0, 1.0, 0.87))),
        stagger=float(rng.choice((0.0, 0.5))),
        shear=rng.uniform(-0.5, 0.5) * (rng.random() < 0.5),
        jitter=float(rng.choice((0.0, rng.uniform(0, 0.08), rng.uniform(0.08, 0.28)))),
        angle_rad=float(rng.choice((0.0, rng.uniform(0, np.pi)))),
        dot_sigma_px=rng.uniform(1.0, 1.8),
        dot_level=rng.uniform(30, 80),
        dot_spread=rng.uniform(0.02, 0.07),
        ground_level=rng.uniform(40, 130),
        noise_sigma=min(4.0, rng.uniform(0.3, 4.6)),
        column_gain_sigma=rng.uniform(0, 0.008),
    )


def dot_centres(look: Look, wh: tuple[int, int], rng: np.random.Generator) -> NDArray[np.float64]:
    """(n, 2) x and y of the dots on a patch, and of those just outside that shine into it."""
    half = np.array(wh) / 2 + _BLUR_REACH_PX + max(look.pitch_px) * look.jitter
    along = np.array((np.cos(look.angle_rad), np.sin(look.angle_rad)))
    normal = np.array((-along[1], along[0]))
    reach = float(np.abs(normal) @ half)
    first, last = look.pitch_px
    count = int(4 * reach / ((first + last) * look.row_spacing)) + 3
    pitch = np.linspace(first, last, count)
    offset = (np.cumsum(pitch) - first * (1 + rng.random())) * look.row_spacing - reach
    row = np.arange(count)
    phase = (rng.random() + row % 2 * look.stagger + row * look.shear) % 1

    # Each lattice row is cut to the patch first, so a long, narrow patch costs only its own dots.
    slope = np.where(np.abs(along) < 1e-9, 1e-9, along)
    ends = (np.stack((-half, half))[:, None] - offset[:, None] * normal) / slope
    start = np.ceil(ends.min(axis=0).max(axis=1).clip(-1e6, 1e6) / pitch - phase)
    stop = np.floor(ends.max(axis=0).min(axis=1).clip(-1e6, 1e6) / pitch - phase) + 1
    dots_in_row = (stop - start).clip(min=0).astype(np.int64)
    row = np.repeat(row, dots_in_row)
    index = np.arange(len(row)) - (np.cumsum(dots_in_row) - dots_in_row)[row] + start[row]
    xy = ((index + phase[row]) * pitch[row])[:, None] * along + offset[row, None] * normal
    xy += rng.uniform(-look.jitter, look.jitter, xy.shape) * pitch[row, None]
    return np.asarray(xy + np.array(wh) / 2)


def mirrored(dots: NDArray[np.float64], x: float, look: Look) -> NDArray[np.float64]:
    """The dots left of `x` and their mirror image: two lattices that meet with no dots touching."""
    left = dots[dots[:, 0] < x - 0.3 * max(look.pitch_px)]
    return np.concatenate((left, left * (-1, 1) + (2 * x, 0)))


def draw_dots(
    look: Look, dots: NDArray[np.float64], wh: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """The patch under perfectly even light and with no noise, (height, width)."""
    pad = _BLUR_REACH_PX
    width, height = wh[0] + 2 * pad, wh[1] + 2 * pad
    xy = dots + pad
    xy = xy[((xy >= 0) & (xy < (width - 1, height - 1))).all(axis=1)]
    mean_flux = 2 * np.pi * look.dot_sigma_px**2 * look.dot_level
    flux = mean_flux * rng.normal(1, look.dot_spread, len(xy))
    cell = xy.astype(np.int64)
    right, down = (xy - cell).T
    shares = np.stack((1 - down, down))[:, None] * np.stack((1 - right, right)) * flux
    corners = cell[:, 1] * width + cell[:, 0] + np.array((0, 1, width, width + 1))[:, None]
    impulses = np.zeros(height * width, np.float32)
    np.add.at(impulses, corners.ravel(), shares.ravel().astype(np.float32))
    light = cv2.GaussianBlur(impulses.reshape(height, width), (0, 0), look.dot_sigma_px)
    return np.asarray(light[pad:-pad, pad:-pad] + np.float32(look.ground_level), np.float32)


def column_gain(look: Look, width: int, rng: np.random.Generator) -> Floats:
    """The sensor's fixed pattern, one factor a column."""
    return rng.normal(1, look.column_gain_sigma, width).astype(np.float32)


def sensor_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Unit normal noise. It is cut from a bank: drawing it would cost more than the dots."""
    size = int(np.prod(shape))
    start = int(rng.integers(_NOISE_BANK_SIZE // 2))
    return np.resize(_noise_bank()[start : start + size], shape)


def to_pixels(light: Floats) -> NDArray[np.uint8]:
    """Round and saturate, as an 8-bit sensor does."""
    return np.asarray(cv2.convertScaleAbs(np.maximum(light, 0)), np.uint8)


@cache
def _noise_bank() -> Floats:
    return np.random.default_rng(0).standard_normal(_NOISE_BANK_SIZE, np.float32)
