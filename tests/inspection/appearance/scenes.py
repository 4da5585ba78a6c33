"""Images for the appearance stage, ways to spoil them, and a stand-in for the pipeline."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from camera.simulator import surface
from inspection.appearance import Appearance, AppearanceLimits, Findings
from inspection.appearance.cells import Grey
from inspection.geometry import Box
from inspection.recipes import Recipe, Roi
from inspection.results import Defect
from inspection.rows import ArrayRows
from inspection.tiling import Grid

WHOLE_IMAGE = Recipe(name="whole-image")
FRAME_WH = (1700, 1900)
PLATE = Box(250, 400, 1453, 1501)
CONVEYOR_LEVEL = 6

TYPICAL = replace(
    surface.random_look(np.random.default_rng(0)),
    pitch_px=(16, 12),
    jitter=0.05,
    dot_sigma_px=1.3,
    dot_level=50,
    ground_level=80,
    noise_sigma=2.5,
)


def recipe_for(box: Box, **fields: object) -> Recipe:
    roi = Roi(left=box.left, top=box.top, width=box.width, height=box.height)
    return Recipe.model_validate({"name": "test", "roi": roi, **fields})


def examine(
    image: Grey,
    limits: AppearanceLimits,
    recipe: Recipe = WHOLE_IMAGE,
    defects: Sequence[Defect] = (),
) -> Findings:
    rows = ArrayRows(image)
    appearance = Appearance(rows, recipe, limits)
    for band in Grid(appearance.locate(), 640, recipe.overlap_px).bands:
        appearance.survey(band, rows.read(band.top, band.bottom))
    return appearance.finish(defects)


def names(findings: Findings) -> list[str]:
    """Fault codes, then kinds of anomaly. Empty for a good plate."""
    return [f.code for f in findings.faults] + [a.kind for a in findings.anomalies]


def plate_image(
    wh: tuple[int, int], look: surface.Look = TYPICAL, seed: int = 0, bare_radius_px: float = 0
) -> Grey:
    """A surface under uneven light, with no dots within `bare_radius_px` of its middle."""
    rng = np.random.default_rng(seed)
    dots = surface.dot_centres(look, wh, rng)
    dots = dots[np.hypot(*(dots - np.array(wh) / 2).T) >= bare_radius_px]
    light = surface.draw_dots(look, dots, wh, rng)
    light *= (1 - 0.25 * np.linspace(-1, 1, wh[0]) ** 2) * surface.column_gain(look, wh[0], rng)
    light += surface.sensor_noise(light.shape, rng) * np.float32(look.noise_sigma)
    return surface.to_pixels(light)


def on_conveyor(plate: Grey, left: int = PLATE.left, top: int = PLATE.top) -> Grey:
    rng = np.random.default_rng(1)
    frame = rng.integers(CONVEYOR_LEVEL - 3, CONVEYOR_LEVEL + 4, FRAME_WH[::-1], np.uint8)
    frame[top : top + plate.shape[0], left : left + plate.shape[1]] = plate
    return frame


def stained(image: Grey, x: int, y: int, sigma_px: float, strength: float) -> Grey:
    """With a Gaussian change of light, of `strength` at its middle: negative for a dark one."""
    along, across = (
        np.exp(-0.5 * ((np.arange(size, dtype=np.float32) - middle) / sigma_px) ** 2)
        for size, middle in zip(image.shape, (y, x), strict=True)
    )
    return surface.to_pixels(image * (1 + np.outer(np.float32(strength) * along, across)))


def defocused(image: Grey, sigma_px: float, noise_sigma: float = 0) -> Grey:
    """Noise is added after the blur, as a sensor adds it."""
    light = cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma_px)
    light += surface.sensor_noise(light.shape, np.random.default_rng(2)) * np.float32(noise_sigma)
    return surface.to_pixels(light.astype(np.float32))


def chipped(image: Grey, corner_xy: tuple[int, int], legs_px: int) -> Grey:
    """With conveyor in place of all within `legs_px` of a point, counted along the axes."""
    x, y = corner_xy
    diamond = np.array([(x - legs_px, y), (x, y - legs_px), (x + legs_px, y), (x, y + legs_px)])
    spoilt = image.copy()
    cv2.fillConvexPoly(spoilt, diamond, CONVEYOR_LEVEL)
    return spoilt
