"""The recipe's rules, and the verdict."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, compress
from operator import or_
from typing import NamedTuple, TypeVar

import numpy as np

from inspection.geometry import Box, BoxIndex
from inspection.grounds import Code, Ground
from inspection.recipes import Limits, Recipe, Scale, Thresholds
from inspection.results import Anomaly, Coverage, Defect, Fault, Verdict

MAX_REASONS = 20
_MOST_NAMED = 8
"""Of the defects that one ground is about."""


class Judgement(NamedTuple):
    verdict: Verdict
    reasons: tuple[str, ...]
    """The deciding ones first."""
    grounds: tuple[Ground, ...]
    """The same, but for those that are faults."""


class _Point(NamedTuple):
    """What becomes a `Ground` if it is among the first few: a filthy plate has thousands."""

    code: Code
    message: str
    kind: str | None = None
    about: Sequence[int] = ()
    values: dict[str, float] | None = None
    zone: str | None = None

    def ground(self) -> Ground:
        return Ground(
            code=self.code,
            message=self.message if self.zone is None else f"zone {self.zone}: {self.message}",
            zone=self.zone,
            kind=self.kind,
            defects=tuple(self.about[:_MOST_NAMED]),
            values=self.values or {},
        )


_Defects = dict[int, Defect]
"""By their index in the result."""
_Zones = list[tuple[str | None, Limits, _Defects]]
_Finding = TypeVar("_Finding", Defect, Anomaly)


def judge(
    defects: Sequence[Defect],
    anomalies: Sequence[Anomaly],
    faults: Sequence[Fault],
    coverage: Coverage,
    recipe: Recipe,
    thresholds: Thresholds,
    model_proven: bool = True,
) -> Judgement:
    plate = coverage.region_xyxy or Box(0, 0, 0, 0)
    ignored = [area.in_pixels(plate, recipe.mm_per_px) for area in recipe.ignored]
    listed = {i: defect for i, defect in enumerate(defects) if defect.score >= thresholds.review}
    zones = _by_zone(_outside(listed, ignored), recipe, plate)

    broken: list[_Point] = []
    doubts: list[_Point] = []
    for zone, limits, members in zones:
        counted = {i: defect for i, defect in members.items() if _counts(defect, limits)}
        certain = {i: defect for i, defect in counted.items() if defect.score >= thresholds.reject}
        broken += (rule._replace(zone=zone) for rule in _broken_sizes(certain, limits))
        doubts += (
            _of("possible_defect", f"possible {_name(d)}, score {d.score:.2f}", i, d, zone)
            for i, d in counted.items()
            if i not in certain
        )
    broken += _broken_spacing(zones, recipe.mm_per_px, thresholds)
    doubts += (
        _Point("anomaly", a.detail, a.kind)
        for a in _outside(dict(enumerate(anomalies)), ignored).values()
    )
    if not model_proven:
        message = "the model found too few of its held-out defects to pass anything"
        doubts.append(_Point("unproven_model", message))
    missing = []
    if not faults and not coverage.complete:
        message = f"only {coverage.tiles} of {coverage.tiles_expected} tiles were proven inspected"
        counts = {"tiles": float(coverage.tiles), "expected": coverage.tiles_expected}
        missing.append(_Point("incomplete", message, values=counts))

    if broken:
        verdict = Verdict.NG
    elif faults or missing:
        verdict = Verdict.ERROR
    else:
        verdict = Verdict.REVIEW if doubts else Verdict.OK
    deciding, rest = _first_few(broken), _first_few(missing) + _first_few(doubts)
    said: Iterator[Ground | Fault] = chain(deciding, faults[:MAX_REASONS], rest)
    return Judgement(verdict, tuple(each.message for each in said), deciding + rest)


def _by_zone(defects: _Defects, recipe: Recipe, plate: Box) -> _Zones:
    """A defect answers to every zone that it touches, and to the plate unless one zone holds it."""
    boxes = [zone.in_pixels(plate, recipe.mm_per_px) for zone in recipe.zones]
    zones: _Zones = [(None, recipe, _outside(defects, boxes))]
    if boxes and defects:
        indices = np.array(list(defects))
        corners = np.array([defect.box_xyxy for defect in defects.values()])
        for zone, box in zip(recipe.zones, boxes, strict=True):
            touches = (
                np.maximum(corners[:, :2], box[:2]) < np.minimum(corners[:, 2:], box[2:])
            ).all(1)
            zones.append((zone.name, zone, {i: defects[i] for i in indices[touches].tolist()}))
    return zones


def _outside(findings: dict[int, _Finding], areas: Sequence[Box]) -> dict[int, _Finding]:
    """Those that no single area holds."""
    if not (findings and areas):
        return findings
    left, top, right, bottom = np.array([each.box_xyxy for each in findings.values()]).T
    outside = np.ones(len(findings), np.bool_)
    for area in areas:
        outside &= (
            (left < area.left) | (top < area.top) | (right > area.right) | (bottom > area.bottom)
        )
    return dict(compress(findings.items(), outside))


def _counts(defect: Defect, limits: Limits) -> bool:
    table = limits.sizes.get(defect.kind)
    return table is None or not table.ignore_up_to.holds(defect.length_mm, defect.width_mm)


def _broken_sizes(defects: _Defects, limits: Limits) -> Iterator[_Point]:
    in_band: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    of_kind: defaultdict[str, list[int]] = defaultdict(list)
    for index, defect in defects.items():
        kind = defect.kind
        if (table := limits.sizes.get(kind)) is None:
            yield _of("kind_not_allowed", f"{_name(defect)}: no {kind} is allowed", index, defect)
            continue
        of_kind[kind].append(index)
        for number, band in enumerate(table.bands):
            if band.holds(defect.length_mm, defect.width_mm):
                in_band[kind, number].append(index)
                break
        else:
            message = f"{_name(defect)}: larger than every {kind} size band"
            yield _of("too_large", message, index, defect)
    for (kind, number), found in sorted(in_band.items()):
        band = limits.sizes[kind].bands[number]
        if len(found) > band.allowed:
            message = (
                f"{len(found)} of kind {kind} in the band up to {band}: {band.allowed} allowed"
            )
            sides = {"band_length_mm": band.length_mm or 0, "band_width_mm": band.width_mm or 0}
            values = sides | {"count": len(found), "allowed": band.allowed}
            yield _Point("too_many_in_band", message, kind, found, values)
    for kind, found in sorted(of_kind.items()):
        allowed = limits.sizes[kind].max_count
        if allowed is not None and len(found) > allowed:
            message = f"{len(found)} of kind {kind} in all: {allowed} allowed"
            yield _Point(
                "too_many", message, kind, found, {"count": len(found), "allowed": allowed}
            )


def _broken_spacing(zones: _Zones, scale: Scale, thresholds: Thresholds) -> Iterator[_Point]:
    """Spacing holds across a zone's border too. It is the gap between the defects' boxes."""
    spacing_mm: dict[int, float] = {}
    defects: _Defects = {}
    for _, limits, members in zones:
        for index, defect in members.items():
            if defect.score >= thresholds.reject and _counts(defect, limits):
                spacing_mm[index] = max(spacing_mm.get(index, 0), limits.min_spacing_mm or 0)
                defects[index] = defect
    if not any(spacing_mm.values()):
        return
    around_all = reduce(or_, (defect.box_xyxy for defect in defects.values()))
    usual_px = math.ceil(min(spacing_mm.values()) / max(scale.across, scale.along))
    earlier: BoxIndex[int] = BoxIndex(max(usual_px, 128))
    named = 0
    for index, defect in defects.items():
        if named == MAX_REASONS:  # On a filthy plate, each defect has hundreds of neighbours.
            return
        dx, dy = (math.ceil(spacing_mm[index] / step) for step in (scale.across, scale.along))
        reach = (defect.box_xyxy.moved(-dx, -dy) | defect.box_xyxy.moved(dx, dy)) & around_all
        for other in earlier.touching(reach):
            left, top, right, bottom = defect.box_xyxy & defects[other].box_xyxy
            gap_mm = math.hypot(
                max(left - right, 0) * scale.across, max(top - bottom, 0) * scale.along
            )
            least_mm = max(spacing_mm[index], spacing_mm[other])
            if gap_mm < least_mm:
                message = (
                    f"{_name(defect)} is {gap_mm:.2f} mm from {_name(defects[other])}: "
                    f"the minimum spacing is {least_mm:g} mm"
                )
                values = {"gap_mm": gap_mm, "least_mm": least_mm}
                yield _Point("too_close", message, None, (other, index), values)
                named += 1
                break
        earlier.add(reach, index)


def _of(code: Code, message: str, index: int, defect: Defect, zone: str | None = None) -> _Point:
    values = {"length_mm": defect.length_mm, "width_mm": defect.width_mm, "score": defect.score}
    return _Point(code, message, defect.kind, (index,), values, zone)


def _name(defect: Defect) -> str:
    left, top, right, bottom = defect.box_xyxy
    size = f"{defect.length_mm:.2f} x {defect.width_mm:.3f} mm"
    return f"{defect.kind} of {size} at ({(left + right) // 2}, {(top + bottom) // 2})"


def _first_few(points: list[_Point]) -> tuple[Ground, ...]:
    if (more := len(points) - MAX_REASONS) > 0:
        points = [*points[:MAX_REASONS], _Point("more", f"and {more} more", values={"more": more})]
    return tuple(point.ground() for point in points)
