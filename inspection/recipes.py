"""A recipe says where a product lies in the frame, and which defects reject it."""

import hashlib
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic import model_validator as validator

from inspection.geometry import Box
from inspection.records import InputError, Record

Score = Annotated[float, Field(gt=0, le=1)]

MOST_BANDS = 32
MOST_ZONES_ON_ONE_SPOT = 16
_LEAST_MM_PER_PX, _MOST_MM_PER_PX, _MOST_MM = 1e-6, 1e3, 1e9
_MOST_CHARACTERS = 256


class Roi(Record):
    """The plate's place in the frame, in pixels."""

    left: NonNegativeInt
    top: NonNegativeInt
    width: PositiveInt
    height: PositiveInt

    @property
    def box(self) -> Box:
        return Box(self.left, self.top, self.left + self.width, self.top + self.height)


class Plate(Record):
    """What to expect of the plate in the ROI."""

    edges: bool = True
    """False makes the ROI a fixed window on a larger surface, whose edges are not looked for."""
    width_px: PositiveInt | None = None
    """None means the ROI's."""
    height_px: PositiveInt | None = None
    """None means the ROI's."""
    tolerance_px: int = Field(16, ge=4)
    """By how much the plate's width or height may differ."""
    max_shift_px: int = Field(320, ge=0, le=1000)
    """How far the ROI may follow the plate, across or along."""

    def size_in(self, roi: Box) -> tuple[int, int]:
        return self.width_px or roi.width, self.height_px or roi.height


class Imaging(Record):
    """One product's light and focus. These can only tighten the model's limits."""

    min_level: float | None = Field(None, ge=0, le=255)
    """Of the plate's median grey level."""
    max_level: float | None = Field(None, gt=0, le=255)
    min_sharpness: float | None = Field(None, ge=0, le=1)

    @validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_level and self.max_level and self.min_level >= self.max_level:
            raise ValueError(
                f"min_level ({self.min_level:g}) must be below max_level ({self.max_level:g})"
            )
        return self


class Scale(Record):
    """Millimetres per pixel."""

    across: PositiveFloat = 0.0191
    along: PositiveFloat = 0.0191


class Thresholds(Record):
    review: Score
    """From this score a defect is listed, and makes its panel REVIEW."""
    reject: Score
    """From this score a defect is certain, and the rules judge it."""

    @validator(mode="after")
    def _ordered(self) -> Self:
        if self.review > self.reject:
            raise ValueError(f"review ({self.review}) must not be above reject ({self.reject})")
        return self


class Size(Record):
    """An upper bound on a defect's size. A side that is left out has no bound."""

    length_mm: PositiveFloat | None = None
    width_mm: PositiveFloat | None = None

    @validator(mode="after")
    def _bounded(self) -> Self:
        if self.length_mm is None and self.width_mm is None:
            raise ValueError("give length_mm, width_mm or both")
        return self

    def holds(self, length_mm: float, width_mm: float) -> bool:
        return length_mm <= (self.length_mm or length_mm) and width_mm <= (
            self.width_mm or width_mm
        )

    def __str__(self) -> str:
        sides = ((self.length_mm, "long"), (self.width_mm, "wide"))
        return " and ".join(f"{mm:g} mm {word}" for mm, word in sides if mm)


class Band(Size):
    allowed: NonNegativeInt


class SizeTable(Record):
    """What is allowed of one kind of defect. A defect counts in the first band that holds it."""

    ignore_up_to: Size
    bands: tuple[Band, ...] = ()
    max_count: NonNegativeInt | None = None

    @validator(mode="after")
    def _reachable(self) -> Self:
        sizes = (self.ignore_up_to, *self.bands)
        for index, band in enumerate(self.bands[:MOST_BANDS], start=1):
            largest = band.length_mm or float("inf"), band.width_mm or float("inf")
            if any(earlier.holds(*largest) for earlier in sizes[:index]):
                raise ValueError(f"the band up to {band} can hold nothing; list small sizes first")
        return self


class Limits(Record):
    """A kind with no size table is never allowed."""

    sizes: dict[str, SizeTable] = Field(default_factory=dict)
    min_spacing_mm: PositiveFloat | None = None


class Area(Record):
    name: str
    box_mm: tuple[NonNegativeFloat, NonNegativeFloat, PositiveFloat, PositiveFloat]
    """Left, top, right and bottom, from the plate's top left corner."""

    @validator(mode="after")
    def _not_empty(self) -> Self:
        left, top, right, bottom = self.box_mm
        if right <= left or bottom <= top:
            raise ValueError("box_mm is left, top, right, bottom, and must not be empty")
        return self

    def in_pixels(self, plate: Box, scale: Scale) -> Box:
        steps = (scale.across, scale.along) * 2
        box = Box(*(round(mm / step) for mm, step in zip(self.box_mm, steps, strict=True)))
        return box.moved(plate.left, plate.top)


class Zone(Area, Limits):
    """An area with limits of its own."""


class Recipe(Limits):
    name: str = Field(min_length=1, max_length=100)
    model: str | None = None
    """The name of the model that the recipe was made for, or at least 12 digits of its hash."""
    roi: Roi | None = None
    """None means the whole image."""
    plate: Plate = Plate()
    imaging: Imaging = Imaging()
    overlap_px: int = Field(10, ge=10)
    """With less, no tile might see all of a limit-size defect on a seam."""
    mm_per_px: Scale = Scale()
    bit_depth: int | None = Field(None, ge=9, le=16)
    """The bits in use in 16-bit image files."""
    thresholds: Thresholds | None = None
    """None means the model's own."""
    zones: tuple[Zone, ...] = Field((), max_length=256)
    ignored: tuple[Area, ...] = Field((), max_length=256)

    @validator(mode="after")
    def _plate_in_roi(self) -> Self:
        if self.roi is None:
            if self.plate != Plate():
                raise ValueError("plate needs an roi")
            return self
        width, height = self.plate.size_in(self.roi.box)
        if width > self.roi.width or height > self.roi.height:
            raise ValueError(f"a plate of {width} x {height} px does not fit in the roi")
        size_mm = self.roi.width * self.mm_per_px.across, self.roi.height * self.mm_per_px.along
        for area in (*self.zones, *self.ignored):
            if area.box_mm[2] > 1.1 * size_mm[0] or area.box_mm[3] > 1.1 * size_mm[1]:
                raise ValueError(
                    f"{area.name}: box_mm is in millimetres, and reaches well beyond the roi of "
                    f"{size_mm[0]:.1f} x {size_mm[1]:.1f} mm"
                )
        return self

    def check_limits(self) -> None:
        """Refuse to run what would overflow, or make judging slow. It can still be read."""
        areas, judging = (*self.zones, *self.ignored), (self, *self.zones)
        steps = self.mm_per_px.across, self.mm_per_px.along
        lengths_mm = [mm for area in areas for mm in area.box_mm]
        lengths_mm += [limits.min_spacing_mm or 0 for limits in judging]
        if min(steps) < _LEAST_MM_PER_PX or max(steps) > _MOST_MM_PER_PX:
            problem = f"mm_per_px must be from {_LEAST_MM_PER_PX:f} to {_MOST_MM_PER_PX:g}"
        elif max(lengths_mm) > _MOST_MM:
            problem = f"box_mm and min_spacing_mm must be at most {_MOST_MM:.0f}"
        elif any(len(area.name) > _MOST_CHARACTERS for area in areas):
            problem = f"an area's name may have {_MOST_CHARACTERS} characters"
        elif any(len(t.bands) > MOST_BANDS for limits in judging for t in limits.sizes.values()):
            problem = f"a size table may have {MOST_BANDS} bands"
        elif _most_on_one_spot(self.zones) > MOST_ZONES_ON_ONE_SPOT:
            problem = f"more than {MOST_ZONES_ON_ONE_SPOT} zones lie on one spot"
        else:
            return
        raise InputError(f"recipe {self.name}: {problem}")

    @property
    def sha256(self) -> str:
        """Of the values, so comments and line endings do not change it."""
        return hashlib.sha256(self.model_dump_json(exclude_none=True).encode()).hexdigest()


def _most_on_one_spot(areas: tuple[Area, ...]) -> int:
    """The deepest overlap has one area's left edge and one area's top edge."""
    left, top, right, bottom = np.array([area.box_mm for area in areas]).reshape(-1, 4).T
    across = (left <= left[:, None]) & (left[:, None] < right)
    along = (top <= top[:, None]) & (top[:, None] < bottom)
    return int((across.astype(np.float32) @ along.T.astype(np.float32)).max(initial=0))
