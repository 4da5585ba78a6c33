"""The recipe's rules, and the verdict."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from inspection.geometry import Box, BoxIndex
from inspection.recipes import Limits, Recipe, Scale, Thresholds
from inspection.results import Anomaly, Coverage, Defect, Fault, Verdict

MAX_REASONS = 20


def judge(
    defects: Sequence[Defect],
    anomalies: Sequence[Anomaly],
    faults: Sequence[Fault],
    coverage: Coverage,
    recipe: Recipe,
    thresholds: Thresholds,
    model_proven: bool = True,
) -> tuple[Verdict, tuple[str, ...]]:
    """The verdict and its reasons, the deciding ones first."""
    plate = coverage.region_xyxy or Box(0, 0, 0, 0)
    ignored = [area.in_pixels(plate, recipe.mm_per_px) for area in recipe.ignored]
    listed = [
        d for d in defects if d.score >= thresholds.review and not _within(d.box_xyxy, ignored)
    ]
    zones = _by_zone(listed, recipe, plate)

    broken: list[str] = []
    doubts: list[str] = []
    for where, limits, members in zones:
        counted = [defect for defect in members if _counts(defect, limits)]
        certain = [defect for defect in counted if defect.score >= thresholds.reject]
        broken += (where + rule for rule in _broken_sizes(certain, limits))
        doubts += (
            f"{where}possible {_name(d)}, score {d.score:.2f}"
            for d in counted
            if d.score < thresholds.reject
        )
    broken += _broken_spacing(zones, recipe.mm_per_px, thresholds)
    doubts += (a.detail for a in anomalies if not _within(a.box_xyxy, ignored))
    if not model_proven:
        doubts.append("the model found too few of its held-out defects to pass anything")
    missing = [fault.message for fault in faults]
    if not missing and not coverage.complete:
        missing = [
            f"only {coverage.tiles} of {coverage.tiles_expected} tiles were proven inspected"
        ]

    reasons = (*_first_few(broken), *_first_few(missing), *_first_few(doubts))
    if broken:
        return Verdict.NG, reasons
    if missing:
        return Verdict.ERROR, reasons
    return (Verdict.REVIEW if doubts else Verdict.OK), reasons


_Zones = list[tuple[str, Limits, list[Defect]]]


def _by_zone(defects: Sequence[Defect], recipe: Recipe, plate: Box) -> _Zones:
    """A defect answers to every zone that it touches, and to the plate unless one zone holds it."""
    boxes = [zone.in_pixels(plate, recipe.mm_per_px) for zone in recipe.zones]
    zones: _Zones = [("", recipe, [d for d in defects if not _within(d.box_xyxy, boxes)])]
    for zone, box in zip(recipe.zones, boxes, strict=True):
        zones.append((f"zone {zone.name}: ", zone, [d for d in defects if (d.box_xyxy & box).area]))
    return zones


def _counts(defect: Defect, limits: Limits) -> bool:
    table = limits.sizes.get(defect.kind)
    return table is None or not table.ignore_up_to.holds(defect.length_mm, defect.width_mm)


def _broken_sizes(defects: Sequence[Defect], limits: Limits) -> Iterator[str]:
    in_band: Counter[tuple[str, int]] = Counter()
    for defect in defects:
        table = limits.sizes.get(defect.kind)
        if table is None:
            yield f"{_name(defect)}: no {defect.kind} is allowed"
            continue
        fits = [band.holds(defect.length_mm, defect.width_mm) for band in table.bands]
        if any(fits):
            in_band[defect.kind, fits.index(True)] += 1
        else:
            yield f"{_name(defect)}: larger than every {defect.kind} size band"
    for (kind, index), count in sorted(in_band.items()):
        band = limits.sizes[kind].bands[index]
        if count > band.allowed:
            yield f"{count} of kind {kind} in the band up to {band}: {band.allowed} allowed"
    for kind, count in sorted(Counter(defect.kind for defect in defects).items()):
        table = limits.sizes.get(kind)
        if table and table.max_count is not None and count > table.max_count:
            yield f"{count} of kind {kind} in all: {table.max_count} allowed"


def _broken_spacing(zones: _Zones, scale: Scale, thresholds: Thresholds) -> Iterator[str]:
    """Spacing holds across a zone's border too. It is the gap between the defects' boxes."""
    spacing_mm: dict[Defect, float] = {}
    for _, limits, members in zones:
        for defect in members:
            if defect.score >= thresholds.reject and _counts(defect, limits):
                spacing_mm[defect] = max(spacing_mm.get(defect, 0), limits.min_spacing_mm or 0)
    reach_px = math.ceil(max(spacing_mm.values(), default=0) / min(scale.across, scale.along))
    if not reach_px:
        return
    earlier: BoxIndex[Defect] = BoxIndex(max(reach_px, 128))
    named = 0
    for defect, own_mm in spacing_mm.items():
        if named == MAX_REASONS:  # On a filthy plate, each defect has hundreds of neighbours.
            return
        for other in earlier.touching(defect.box_xyxy.grown(reach_px)):
            left, top, right, bottom = defect.box_xyxy & other.box_xyxy
            gap_mm = math.hypot(
                max(left - right, 0) * scale.across, max(top - bottom, 0) * scale.along
            )
            least_mm = max(own_mm, spacing_mm[other])
            if gap_mm < least_mm:
                yield (
                    f"{_name(defect)} is {gap_mm:.2f} mm from {_name(other)}: "
                    f"the minimum spacing is {least_mm:g} mm"
                )
                named += 1
                break
        earlier.add(defect.box_xyxy, defect)


def _within(box: Box, areas: Sequence[Box]) -> bool:
    return any(area.holds(box) for area in areas)


def _name(defect: Defect) -> str:
    left, top, right, bottom = defect.box_xyxy
    size = f"{defect.length_mm:.2f} x {defect.width_mm:.3f} mm"
    return f"{defect.kind} of {size} at ({(left + right) // 2}, {(top + bottom) // 2})"


def _first_few(reasons: list[str]) -> list[str]:
    more = len(reasons) - MAX_REASONS
    return reasons if more <= 0 else [*reasons[:MAX_REASONS], f"and {more} more"]
