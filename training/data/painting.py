"""Synthetic defects on any good surface, each as strong as that surface's own variation demands."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from inspection.geometry import Box
from training.data import stencils
from training.data.scenes import Mark, Scene
from training.data.stencils import Floats, Stencil, between, noise, ramp

_CONTEXT_PX = 20
_ATTEMPTS = 4
_LEAST_VARIATION, _MOST_VARIATION = 1.5, 25.0
"""In grey levels. A flat surface still hides a little, and no pattern hides black on white."""
_BLACK, _WHITE = 3, 250

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class _Site:
    """Where one defect goes, with some of the surface around it."""

    pixels: Floats
    """(height, width, channels)"""
    cover: Floats
    usable: Bytes
    grain_wh: tuple[int, int]

    @cached_property
    def core(self) -> Bytes:
        return (self.cover > 0.5).view(np.uint8)

    @cached_property
    def level(self) -> float:
        return float(cv2.mean(_grey(self.pixels), self.core)[0])

    @cached_property
    def least_salience(self) -> float:
        """Chance makes one small outlier far more often than many side by side."""
        grains = cv2.countNonZero(self.core) / (self.grain_wh[0] * self.grain_wh[1])
        return float(1.6 + 2.7 / max(grains, 1) ** 0.25)

    @cached_property
    def variation(self) -> float:
        """Of the surface's brightness, at the defect's own scale."""
        return self._variation(cv2.blur(_grey(self.pixels), self.grain_wh))

    def shift(self, change: Floats) -> float:
        """How far a change of grey moves the local brightness, in variations."""
        return self._strength(cv2.blur(change, self.grain_wh)) / self.variation

    def shows(self, new: Floats) -> bool:
        """Whether the local brightness or roughness changes by more than the surface's own does.

        A patch of random texture that is only moved differs in every pixel, and does not show.
        """
        before, after = _grey(self.pixels), _grey(new)
        if self.shift(after - before) >= self.least_salience:
            return True
        for kernel in np.array(((-1, 1),), np.float32), np.array(((-1,), (1,)), np.float32):
            was, now = (
                cv2.blur(abs(cv2.filter2D(grey, -1, kernel)), self.grain_wh)
                for grey in (before, after)
            )
            if self._strength(now - was) >= self.least_salience * self._variation(was):
                return True
        return False

    def mixed(self, other: Floats, share: Floats | None = None) -> Floats:
        share = self.cover if share is None else share
        return np.asarray(self.pixels + share[..., None] * (other - self.pixels), np.float32)

    def _strength(self, change: NDArray[Any]) -> float:
        return float(np.hypot(*cv2.meanStdDev(change, mask=self.core)).item())

    def _variation(self, values: NDArray[Any]) -> float:
        """Slow changes, as of the light, hide nothing."""
        detail = cv2.subtract(values, cv2.blur(values, (41, 41)))
        spread = cv2.meanStdDev(detail, mask=self.usable)[1].item()
        return float(min(max(spread, _LEAST_VARIATION), _MOST_VARIATION))


def _shaded(site: _Site, rng: Generator, dark: float, pattern: Floats | None = None) -> Floats:
    """Darker with the chance `dark`, else brighter; most often only just enough to show."""
    most = 7 if pattern is None else 2.5
    if pattern is None:
        mottle_px = between(2, 24, rng)
        mottle = noise(site.cover.shape, mottle_px, mottle_px, rng) * rng.uniform(0, 0.25)
        pattern = site.cover * (1 + mottle)
    least = site.least_salience / max(site.shift(pattern), 1e-3)
    amount = max(1.1 * least, 10) * most ** (rng.random() ** 2)
    if 0 < dark < 1 and min(site.level, 255 - site.level) < 1.5 * least:
        dark = site.level > 127
    channels = site.pixels.shape[2]
    tint = np.asarray(rng.uniform(0.8, 1.2, channels), np.float32) if channels > 1 else 1
    if rng.random() < dark:
        dimming = np.minimum(pattern * min(amount / max(site.level, 1), 1.2), 1)
        return np.asarray(site.pixels * (1 - dimming[..., None] * tint))
    return np.asarray(site.pixels + pattern[..., None] * amount * tint)


def _holed(site: _Site, rng: Generator) -> Floats:
    """The surface is gone, and its rim is raised."""
    level = rng.uniform(0, 0.45) * site.level if rng.random() < site.level / 160 else 255.0
    rim = ramp(4 * (cv2.blur(site.cover, (5, 5)) - site.cover))[..., None]
    lit = (site.level - level) * 0.6 * rng.random() ** 2
    return site.mixed(np.full_like(site.pixels, level)) + lit * rim


def _retextured(site: _Site, rng: Generator) -> Floats:
    """Shifted, turned, warped, smeared, flattened or of other contrast; tinted if that is faint."""
    pixels, (height, width) = site.pixels, site.cover.shape
    how = rng.integers(6)
    if how == 0:
        other = np.roll(pixels, rng.integers(2, 12, 2) * rng.choice((-1, 1), 2), (0, 1))
    elif how == 1:
        turn = cv2.getRotationMatrix2D(
            (width / 2, height / 2), rng.uniform(20, 160), between(0.7, 1.6, rng)
        )
        other = cv2.warpAffine(pixels, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
    elif how == 2:
        y, x = np.indices((height, width), np.float32)
        wave_px = between(5, 20, rng)
        moved = [at + noise(x.shape, wave_px, wave_px, rng) * wave_px / 3 for at in (x, y)]
        other = cv2.remap(
            pixels, moved[0], moved[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
    elif how == 3:
        other = cv2.blur(pixels, tuple(rng.permutation([rng.integers(1, 7), rng.integers(6, 16)])))
    else:
        mean = cv2.blur(pixels, (21, 21)).reshape(pixels.shape)
        other = mean + (pixels - mean) * (rng.uniform(0, 0.4) if how == 4 else rng.uniform(1.7, 3))
    new = site.mixed(other.reshape(pixels.shape))
    if rng.random() < 0.7 and site.shows(new):
        return new
    return np.asarray(new + 0.5 * (_shaded(site, rng, 0.6) - pixels))


def _streaked(site: _Site, rng: Generator) -> Floats:
    return _retextured(site, rng) if rng.random() < 0.4 else _shaded(site, rng, 0.55)


def _pitted(site: _Site, rng: Generator) -> Floats:
    """Pits or flakes of scale, strewn over a region."""
    pit_px = between(2, 7, rng)
    field = noise(site.cover.shape, pit_px, pit_px * between(0.6, 2, rng), rng)
    return _shaded(site, rng, 0.85, site.cover * ramp(2.5 * (field - rng.uniform(0.5, 1.2))))


def _crazed(site: _Site, rng: Generator) -> Floats:
    """A net of hairline cracks."""
    cell_px, shape = between(7, 18, rng), site.cover.shape
    field = noise(shape, cell_px * between(0.6, 2, rng), cell_px, rng)
    field += 0.2 * noise(shape, 3, 3, rng)
    return _shaded(site, rng, 0.9, site.cover * ramp(1.2 - abs(field) * cell_px / 1.6))


def _blob(least_px: int, share: float, softest: float, reach_px: int, rng: Generator) -> Stencil:
    return stencils.blob(least_px, share * reach_px, rng.uniform(0, softest), rng)


def _region(reach_px: int, rng: Generator) -> Stencil:
    """Large, but what fills it is fine."""
    return _blob(min(64, reach_px // 2), 1.2, 0.6, reach_px, rng)._replace(grain_wh=(3, 3))


@dataclass(frozen=True)
class _Kind:
    frequency: float
    stencil: Callable[[int, Generator], Stencil]
    effect: Callable[[_Site, Generator], Floats]


_KINDS = {
    "dark-spot": _Kind(0.19, stencils.spot, partial(_shaded, dark=1)),
    "bright-spot": _Kind(0.10, stencils.spot, partial(_shaded, dark=0)),
    "scratch": _Kind(0.11, stencils.scratch, partial(_shaded, dark=0.5)),
    "stain": _Kind(0.12, partial(_blob, 20, 0.7, 0.9), partial(_shaded, dark=0.7)),
    "hole": _Kind(0.06, partial(_blob, 12, 0.2, 0), _holed),
    "crack": _Kind(0.08, stencils.crack, partial(_shaded, dark=0.85)),
    "streak": _Kind(0.12, stencils.streak, _streaked),
    "texture": _Kind(0.10, partial(_blob, 14, 0.6, 0.4), _retextured),
    "pitting": _Kind(0.06, _region, _pitted),
    "crazing": _Kind(0.06, _region, _crazed),
}
PAINTED_KINDS: tuple[str, ...] = tuple(_KINDS)
_FREQUENCIES = np.array([kind.frequency for kind in _KINDS.values()])


def painted(scene: Scene, count: int, rng: Generator) -> Scene:
    """A copy with up to `count` more defects, whose `kind` indexes PAINTED_KINDS.

    Fewer come where there is no room or they would not show. None touches another mark, black
    padding or a saturated margin.
    """
    if not count:
        return scene
    pixels, marks = np.array(scene.pixels), list(scene.marks)
    usable = _material(pixels)
    free = usable.copy()
    for mark in marks:
        _take(free, mark)
    wanted = len(marks) + count
    for _ in range(_ATTEMPTS * count):
        if len(marks) == wanted or not free.any():
            break
        kind = int(rng.choice(len(_KINDS), p=_FREQUENCIES))
        if new := _paint(pixels, usable, free, kind, rng):
            marks.append(new)
            _take(free, new)
    return Scene(pixels, tuple(marks), scene.name)


def _paint(pixels: Bytes, usable: Bytes, free: Bytes, kind: int, rng: Generator) -> Mark | None:
    """Changes `pixels`, unless the defect does not fit or would not show."""
    recipe, (height, width) = _KINDS[PAINTED_KINDS[kind]], free.shape
    stencil, grain_wh = recipe.stencil(min(max(height, width), 512), rng)
    xs, ys = rng.integers(width, size=32), rng.integers(height, size=32)
    first = free[ys, xs].argmax()
    left, top = int(xs[first]) - stencil.shape[1] // 2, int(ys[first]) - stencil.shape[0] // 2
    box, window = Box(0, 0, *stencil.shape[::-1]).moved(left, top), Box(0, 0, width, height)
    seen, around = box & window, box.grown(_CONTEXT_PX) & window
    at = _slices(around)
    cover = np.zeros((around.height, around.width), np.float32)
    cover[_slices(seen.moved(-around.left, -around.top))] = stencil[
        _slices(seen.moved(-left, -top))
    ]
    cover *= usable[at]
    site = _Site(pixels[at].astype(np.float32), cover, usable[at], grain_wh)
    if cv2.countNonZero(site.core) < max(16, 0.4 * np.count_nonzero(stencil > 0.5)):
        return None
    if (site.core > free[at]).any():
        return None
    new = np.clip(recipe.effect(site, rng), 0, 255)
    if cv2.mean(_black_or_white(_grey(pixels[at])), site.usable)[0] > 0.8:  # It is binarised.
        flipped = (abs(new - site.pixels) > 4) & (cover[..., None] > 0.5)
        new = np.where(flipped, 255 - site.pixels, site.pixels)
    if not site.shows(new):
        return None
    new_pixels = np.where(site.usable[..., None], new + 0.5, site.pixels).astype(np.uint8)
    # Black on black is no defect: the mark keeps to where something has changed.
    changed = cv2.dilate(_grey(cv2.absdiff(new_pixels, pixels[at])), np.ones((5, 5))) > 1
    y, x = np.divmod(np.flatnonzero(changed & (cover > 0.2)), around.width)
    if len(x) < 16:
        return None
    pixels[at] = new_pixels
    return Mark(kind, x + around.left, y + around.top, cover[y, x], whole=seen == box)


def _material(pixels: Bytes) -> Bytes:
    """1 where the window shows material, 0 in black padding and saturated margins."""
    grey = _grey(pixels)
    blank = _black_or_white(grey)
    usable = 1 - cv2.morphologyEx(blank, cv2.MORPH_OPEN, np.ones((5, 5)))
    if cv2.countNonZero(blank) < 0.8 * blank.size:
        return np.asarray(usable, np.uint8)
    # A binarised image is all black and white too, but its lines cross many edges.
    left, top, width, height = cv2.boundingRect(grey)
    content = np.s_[top : top + height, left : left + width]
    lit = grey[content] > 127
    edges = np.count_nonzero(lit[1:] != lit[:-1]) + np.count_nonzero(lit[:, 1:] != lit[:, :-1])
    middling = np.count_nonzero((grey > 48) & (grey < 208))
    if edges > 2 * (width + height) and middling < edges / 2:
        usable[content] = 1
    return np.asarray(usable, np.uint8)


def _black_or_white(grey: Floats) -> Bytes:
    return ((grey <= _BLACK) | (grey >= _WHITE)).view(np.uint8)


def _take(free: Bytes, mark: Mark) -> None:
    """Nothing else goes into a mark's box, so that no box holds two defects."""
    free[_slices(mark.box_xyxy.grown(5) & Box(0, 0, *free.shape[::-1]))] = 0


def _slices(box: Box) -> tuple[slice, slice]:
    return np.s_[box.top : box.bottom, box.left : box.right]


def _grey(pixels: NDArray[Any]) -> Floats:
    if pixels.ndim == 3 and pixels.shape[2] == 3:
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    return np.asarray(pixels.reshape(pixels.shape[:2]), pixels.dtype)
