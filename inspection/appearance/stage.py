"""One panel's way through the appearance stage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inspection.appearance.anomalies import anomaly, find_anomalies
from inspection.appearance.blanks import blank_rows
from inspection.appearance.cells import Grey, Mask, to_grey
from inspection.appearance.chips import missing_pieces
from inspection.appearance.deviations import deviations, residuals
from inspection.appearance.explained import explained_cells
from inspection.appearance.faults import Code
from inspection.appearance.health import judge_health, measure_health
from inspection.appearance.limits import AppearanceLimits
from inspection.appearance.locating import follow_plate, search_rows
from inspection.appearance.outline import (
    EDGE_PX,
    Outline,
    find_outline,
    lit_level,
    outline_in_image,
    white_margins,
    without_edges,
)
from inspection.appearance.streaks import find_streaks
from inspection.appearance.surround import RIM_PX, Surround
from inspection.appearance.survey import SMALLEST_PX, Survey, bands
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.results import Anomaly, Defect, Fault
from inspection.rows import Pixels, Rows


@dataclass(frozen=True)
class Findings:
    anomalies: tuple[Anomaly, ...] = ()
    """Each makes the panel REVIEW."""
    faults: tuple[Fault, ...] = ()
    """Each makes the panel ERROR. Their codes are in `FAULT_CODES`."""
    light_level: float = 0.0
    """The plate's median grey level; 0 if there is no plate."""
    sharpness: float = 0.0
    """That of the plate's softest zone, from 0 to 1; 0 if there is no plate."""
    rims: frozenset[Defect] = frozenset()
    """The defects that are only the rim of a chip, which is among the anomalies."""


class Appearance:
    """Call `locate`, then `survey` until every row of the region has been given, then `finish`."""

    def __init__(self, rows: Rows, recipe: Recipe, limits: AppearanceLimits) -> None:
        self._rows, self._recipe, self._limits = rows, recipe, limits
        self._frame = self._region = Box(0, 0, rows.width, rows.height)
        self._surround = Surround(self._frame)
        self._roi = recipe.roi.box if recipe.roi and recipe.plate.edges else None

    def locate(self) -> Box:
        """The region to tile. Reads the rows above it, and releases none of its own."""
        if self._roi:
            top, bottom = search_rows(self._roi, self._recipe.plate, self._frame.height)
            first = max(top - RIM_PX, 0)
            self._skim(0, first)
            start = to_grey(self._rows.read(first, bottom))
            self._region = follow_plate(
                self._roi, self._recipe.plate, self._frame, top, start[top - first :]
            )
            self._surround.watch_rim(self._region)
            self._surround.add(first, start)
        elif self._recipe.roi:
            self._region = self._recipe.roi.box
            self._skim(0, self._region.top)
        self._rows.release(self._region.top)
        return self._survey.cells.region

    def survey(self, band: Box, pixels: Pixels) -> None:
        """Take in the band's rows, at the frame's full width. Any thread, order and overlap."""
        grey = to_grey(pixels)
        self._surround.add(band.top, grey)
        self._survey.add(band.top, grey)

    def finish(self, defects: Sequence[Defect]) -> Findings:
        """Judge the panel, less what `defects` explain. May read the rows below the region."""
        if min(self._region.width, self._region.height) < SMALLEST_PX:
            return _failed(Code.NO_PLATE, f"an image must be at least {SMALLEST_PX} px each way")
        if not self._survey.complete:
            return _failed(Code.NOT_SURVEYED, "the appearance stage did not see every row")
        if self._roi:
            self._skim(self._region.bottom, self._frame.bottom)
            outline = find_outline(self._survey, self._surround.conveyor_level())
        elif self._recipe.roi:
            outline = without_edges(self._survey.cells)
        else:
            outline = outline_in_image(self._survey)
        if outline is None:
            return _failed(Code.NO_PLATE, "no plate stands out from the conveyor in the ROI")

        wanted = self._wanted_cells()
        health = measure_health(self._survey, outline.inside & wanted)
        if health is None:
            return _failed(Code.NO_PLATE, "too little of a plate is in the image to judge it")
        lit = lit_level(outline.conveyor_level, health.dim_level)
        faults = [*judge_health(health, self._limits.health, self._recipe.imaging)][:1]
        faults += self._misplaced(outline, lit)
        faults = faults or [*self._blank(outline)]
        anomalies = [*find_streaks(self._surround.conveyor_rows(outline), outline.box)]
        # On an image that is not sound, every further finding would be an echo of the fault.
        rims: frozenset[Defect] = frozenset()
        if not faults:
            if self._limits.straight_edges:
                missing, rims = missing_pieces(self._survey, outline, wanted, defects)
                outline = replace(outline, chipped=outline.chipped | missing)
            defects = [defect for defect in defects if defect not in rims]
            on_plate = [*self._on_plate(outline, wanted, defects, streaks=anomalies)]
            # A defect gives way only to a finding that keeps the panel from being OK.
            rims = rims if on_plate else frozenset()
            anomalies += on_plate
            anomalies += (anomaly("stray_object", b) for b in self._surround.strays(outline, lit))
        return Findings(tuple(anomalies), tuple(faults), health.level, health.sharpness, rims)

    def thumbnail(self) -> Grey:
        """A grey picture of the region, at most 1200 px a side, black where not yet surveyed."""
        return self._survey.thumbnail()

    @cached_property
    def _survey(self) -> Survey:
        """Made by `locate`, once the region is known and before any other thread needs it."""
        return Survey(self._region)

    def _skim(self, top: int, bottom: int) -> None:
        for first, grey in bands(self._rows, top, bottom):
            self._surround.add(first, grey)

    def _wanted_cells(self) -> Mask:
        cells = self._survey.cells
        wanted = np.ones(cells.shape, np.bool_)
        if self._limits.white_margins:
            wanted &= ~white_margins(self._survey)
        for area in self._recipe.ignored:
            wanted[cells.touching(area.in_pixels(self._region, self._recipe.mm_per_px))] = False
        return wanted

    def _misplaced(self, outline: Outline, lit: float) -> Iterator[Fault]:
        if not self._roi:
            return
        plate, found = self._recipe.plate, outline.box
        width, height = plate.size_in(self._roi)
        if sides := self._surround.overhangs(lit):
            yield Code.PLATE_OUTSIDE.fault(
                f"the plate goes on beyond the ROI ({', '.join(sides)}): "
                "it is too large for this recipe, too far shifted, or turned"
            )
        elif max(abs(found.width - width), abs(found.height - height)) > plate.tolerance_px:
            yield Code.PLATE_SIZE.fault(
                f"the plate measures {found.width} x {found.height} px, not {width} x {height}"
            )

    def _blank(self, outline: Outline) -> Iterator[Fault]:
        if self._limits.blank_rows:
            return
        if blanks := blank_rows(self._survey, outline):
            count = sum(bottom - top for top, bottom in blanks)
            yield Code.BLANK_ROWS.fault(f"blank rows from row {blanks[0][0]} on: {count} in all")

    def _on_plate(
        self, outline: Outline, wanted: Mask, defects: Sequence[Defect], streaks: Sequence[Anomaly]
    ) -> Iterator[Anomaly]:
        cells = self._survey.cells
        excess = residuals(self._survey, outline.inside & wanted)
        open_cells = wanted & ~explained_cells(defects, cells, excess)
        for streak in streaks:
            open_cells[cells.touching(streak.box_xyxy.grown(EDGE_PX))] = False
        level, texture = deviations(excess, outline.inside & open_cells)
        chipped = outline.chipped & open_cells & self._limits.straight_edges
        return find_anomalies(cells, chipped, level, texture, self._limits)


def _failed(code: Code, message: str) -> Findings:
    return Findings(faults=(code.fault(message),))
