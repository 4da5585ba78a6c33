"""Changes to a scene that keep its labels true. None drops a label for being thin or small."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from training.data.scenes import Mark, Scene

Draw = Callable[[int, int], Scene]
"""Gives a scene of a width and a height."""


_UNWARPED = 0.35
"""Interpolation softens noise and texture, so this share of windows keeps its own pixels."""
_MATERIAL_LEVELS = (12, 245)


@dataclass(frozen=True)
class Turns:
    """How far a view may differ from the camera's."""

    zoom: float
    """The natural logarithm of the largest factor."""
    tilt_rad: float
    quarter: bool
    """Whether rows and columns may change places."""


def viewed(
    scene: Scene,
    width: int,
    height: int,
    turns: Turns,
    rng: np.random.Generator,
    around: Mark | None = None,
) -> Scene:
    """A window at a random place, scale and angle. It stays inside the image if it fits."""
    linear = np.eye(2)
    if rng.random() > _UNWARPED:
        tilt = rng.uniform(-1, 1) * turns.tilt_rad * (rng.random() < 0.5)
        zoom = np.exp(turns.zoom * (rng.uniform(-1, 1) + rng.uniform(-0.3, 0.3, 2)))
        linear = np.array(((np.cos(tilt), -np.sin(tilt)), (np.sin(tilt), np.cos(tilt)))) * zoom
    if turns.quarter and rng.random() < 0.5:
        linear = linear[::-1]
    source_wh = np.ceil(np.abs(np.linalg.inv(linear)) @ (width, height)).astype(int)
    room = np.array(scene.pixels.shape[1::-1]) - source_wh
    corner = rng.random(2) * room
    if around:
        xy = np.stack(around.core, axis=1)
        point = xy.mean(axis=0) if around.boxed else xy[rng.integers(len(xy))]
        corner = point - rng.uniform(0.08, 0.92, 2) * source_wh
    left, top = np.clip(corner, 0, room.clip(min=0)).astype(int).tolist()
    source = scene.cut(left, top, *source_wh.tolist())
    if (linear == np.eye(2)).all():
        return source
    shift = (np.array((width, height)) - linear @ source_wh) / 2
    return source.warped(np.column_stack((linear, shift)), width, height)


def pasted(scene: Scene, donor: Scene, mark: Mark, turns: Turns, rng: np.random.Generator) -> Scene:
    """The scene with a defect cut from another by its mask, scaled, turned and lit to match.

    It is unchanged if the mark is a mere box, or the place that was drawn is not free material.
    """
    box, (height, width) = mark.box_xyxy.grown(6), scene.pixels.shape[:2]
    if mark.boxed or box.width > width or box.height > height:
        return scene
    cutting = replace(donor, marks=(mark,)).cut(box.left, box.top, box.width, box.height)
    patch = viewed(cutting, box.width, box.height, replace(turns, quarter=False), rng)
    left, top = (int(rng.integers(room + 1)) for room in (width - box.width, height - box.height))
    under = scene.cut(left, top, box.width, box.height)
    dark, bright = _MATERIAL_LEVELS
    if under.marks or not patch.marks or not dark < np.median(under.pixels) < bright:
        return scene
    widened = cv2.dilate(patch.labelled().astype(np.float32), np.ones((3, 3)))
    alpha = cv2.GaussianBlur(widened, (0, 0), 1)[..., None]
    around = (alpha[..., 0] < 0.05) & patch.pixels.any(axis=2)
    if not around.any():
        return scene
    lit = (
        patch.pixels * under.pixels[around].mean(axis=0) / (patch.pixels[around].mean(axis=0) + 0.1)
    )
    pixels = scene.pixels.copy()
    pixels[top : top + box.height, left : left + box.width] = np.clip(
        under.pixels * (1 - alpha) + lit * alpha, 0, 255
    )
    return Scene(pixels, (*scene.marks, patch.marks[0].moved(left, top)))


def mosaic(draw: Draw, size: int, rng: np.random.Generator) -> Scene:
    """Four scenes that meet at a random point of one square."""
    x, y = (int(v) for v in rng.integers(size // 4, size * 3 // 4, 2))
    marks: list[Mark] = []
    bands = []
    for top, height in ((0, y), (y, size - y)):
        parts = draw(x, height), draw(size - x, height)
        bands.append(np.concatenate([part.pixels for part in parts], axis=1))
        for left, part in zip((0, x), parts, strict=True):
            marks += [mark.moved(left, top) for mark in part.marks]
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
    return Scene(
        np.atleast_3d(cv2.LUT(scene.pixels, table.clip(0, 255).astype(np.uint8))), scene.marks
    )


def augmented(draw: Draw, size: int, mosaic_share: float, rng: np.random.Generator) -> Scene:
    """One square training scene."""
    choice = rng.random()
    if choice < mosaic_share:
        return flipped(mosaic(draw, size, rng), rng)
    if choice > 0.92:
        return flipped(with_margin(draw, size, rng), rng)
    return flipped(draw(size, size), rng)
