"""One panel's way through the appearance stage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
    lit_level,
    outline_in_image,
    outline_on,
    white_margins,
    whole_outline,
)
from inspection.appearance.sections import Sections
from inspection.appearance.streaks import find_streaks
from inspection.appearance.surround import RIM_PX, Surround
from inspection.appearance.survey import SMALLEST_PX, Spill, Survey, bands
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

    def __init__(
        self, rows: Rows, recipe: Recipe, limits: AppearanceLimits, spill: Spill = np.asarray
    ) -> None:
        self._spill = spill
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
        self._sections = Sections(self._region, self._spill)
        return self._region

    def survey(self, band: Box, pixels: Pixels) -> None:
        """Take in the band's rows, at the frame's full width. Any thread, order and overlap."""
        grey = to_grey(pixels)
        self._surround.add(band.top, grey)
        self._sections.add(band.top, grey)

    def finish(self, defects: Sequence[Defect]) -> Findings:
        """Judge the panel, less what `defects` explain. May read the rows below the region."""
        if min(self._region.width, self._region.height) < SMALLEST_PX:
            return _failed(Code.NO_PLATE, f"an image must be at least {SMALLEST_PX} px each way")
        if not self._sections.complete:
            return _failed(Code.NOT_SURVEYED, "the appearance stage did not see every row")
        first, last = (self._sections.survey(self._sections.boxes[end]) for end in (0, -1))
        if self._roi:
            self._skim(self._region.bottom, self._frame.bottom)
            plate = whole_outline(first, last, self._surround.conveyor_level())
        else:
            plate = None if self._recipe.roi else outline_in_image(first, last)
            plate = plate or whole_outline(first, last, None)
        if not plate:
            return _NO_PLATE
        conveyor = plate.conveyor_level if plate.on_conveyor else None
        streaks = tuple(find_streaks(self._surround.conveyor_rows(plate), plate.box))
        parts = []
        for survey in self._sections.taken():
            outline = plate if first is last else outline_on(survey, conveyor)
            own = [defect for defect in defects if (defect.box_xyxy & survey.cells.region).area]
            parts.append(
                self._judged(survey, outline, plate, own, streaks) if outline else _NO_PLATE
            )
        return next((part for part in parts if part.faults), None) or _joined(parts, streaks)

    def thumbnail(self) -> Grey:
        """A grey picture of the region, at most 1200 px a side, black where not yet surveyed."""
        return self._sections.thumbnail()

    def _judged(
        self,
        survey: Survey,
        outline: Outline,
        plate: Outline,
        defects: Sequence[Defect],
        streaks: tuple[Anomaly, ...],
    ) -> Findings:
        """One section, whose outline is part of the whole `plate`'s."""
        wanted = self._wanted_cells(survey)
        health = measure_health(survey, outline.inside & wanted)
        if health is None:
            return _failed(Code.NO_PLATE, "too little of a plate is in the image to judge it")
        lit = lit_level(outline.conveyor_level, health.dim_level)
        faults = [*judge_health(health, self._limits.health, self._recipe.imaging)][:1]
        faults += self._misplaced(outline.box.width, plate.box.height, lit)
        # On an image that is not sound, every further finding would be an echo of the fault.
        if faults := faults or [*self._blank(survey, outline)]:
            return Findings(streaks, tuple(faults), health.level, health.sharpness)

        rims: frozenset[Defect] = frozenset()
        if self._limits.straight_edges:
            missing, rims = missing_pieces(survey, outline, wanted, defects)
            outline = replace(outline, chipped=outline.chipped | missing)
        defects = [defect for defect in defects if defect not in rims]
        anomalies = [*self._on_plate(survey, outline, wanted, defects, streaks)]
        # A defect gives way only to a finding that keeps the panel from being OK.
        rims = rims if anomalies else frozenset()
        anomalies += (anomaly("stray_object", box) for box in self._surround.strays(plate, lit))
        return Findings(tuple(anomalies), (), health.level, health.sharpness, rims)

    def _skim(self, top: int, bottom: int) -> None:
        for first, grey in bands(self._rows, top, bottom):
            self._surround.add(first, grey)

    def _wanted_cells(self, survey: Survey) -> Mask:
        cells = survey.cells
        wanted = np.ones(cells.shape, np.bool_)
        if self._limits.white_margins:
            wanted &= ~white_margins(survey)
        for area in self._recipe.ignored:
            wanted[cells.touching(area.in_pixels(self._region, self._recipe.mm_per_px))] = False
        return wanted

    def _misplaced(self, found_width: int, found_height: int, lit: float) -> Iterator[Fault]:
        if not self._roi:
            return
        plate = self._recipe.plate
        width, height = plate.size_in(self._roi)
        if sides := self._surround.overhangs(lit):
            yield Code.PLATE_OUTSIDE.fault(
                f"the plate goes on beyond the ROI ({', '.join(sides)}): "
                "it is too large for this recipe, too far shifted, or turned"
            )
        elif max(abs(found_width - width), abs(found_height - height)) > plate.tolerance_px:
            yield Code.PLATE_SIZE.fault(
                f"the plate measures {found_width} x {found_height} px, not {width} x {height}"
            )

    def _blank(self, survey: Survey, outline: Outline) -> Iterator[Fault]:
        if self._limits.blank_rows:
            return
        if blanks := blank_rows(survey, outline):
            count = sum(bottom - top for top, bottom in blanks)
            yield Code.BLANK_ROWS.fault(f"blank rows from row {blanks[0][0]} on: {count} in all")

    def _on_plate(
        self,
        survey: Survey,
        outline: Outline,
        wanted: Mask,
        defects: Sequence[Defect],
        streaks: Sequence[Anomaly],
    ) -> Iterator[Anomaly]:
        cells = survey.cells
        excess = residuals(survey, outline.inside & wanted)
        open_cells = wanted & ~explained_cells(defects, cells, excess)
        for streak in streaks:
            open_cells[cells.touching(streak.box_xyxy.grown(EDGE_PX))] = False
        level, texture = deviations(excess, outline.inside & open_cells)
        chipped = outline.chipped & open_cells & self._limits.straight_edges
        return find_anomalies(cells, chipped, level, texture, self._limits)


def _failed(code: Code, message: str) -> Findings:
    return Findings(faults=(code.fault(message),))


_NO_PLATE = _failed(Code.NO_PLATE, "no plate stands out from the conveyor in the ROI")


def _joined(parts: Sequence[Findings], streaks: tuple[Anomaly, ...]) -> Findings:
    """Of sound sections. What two of them saw is one anomaly."""
    anomalies = list(parts[0].anomalies)
    for part in parts[1:]:
        for new in part.anomalies:
            box = new.box_xyxy
            for old in [a for a in anomalies if a.kind == new.kind and (a.box_xyxy & box).area]:
                anomalies.remove(old)
                box |= old.box_xyxy
            anomalies.append(anomaly(new.kind, box))
    return Findings(
        anomalies=(*streaks, *anomalies),
        light_level=float(np.median([part.light_level for part in parts])),
        sharpness=min(part.sharpness for part in parts),
        rims=frozenset().union(*(part.rims for part in parts)),
    )
