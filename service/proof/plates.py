"""A golden plate, and whether a pass of it shows what is known to be on it."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, StringConstraints

from inspection.recipes import Recipe, Thresholds
from inspection.records import InputError, Record
from inspection.results import Defect, Result, Verdict
from service.panels import Panel

MOST_DEFECTS = 50

_SIZE_SHARE, _SIZE_PX = 0.25, 1.0
_VERDICTS = {"good": Verdict.OK, "bad": Verdict.NG}

Name = Annotated[str, StringConstraints(pattern=r"^\w([\w .-]*\w)?$", max_length=64)]


class Known(Record):
    """A defect, with its middle's place from the plate's top left corner."""

    kind: str
    x_mm: float
    y_mm: float
    length_mm: float
    width_mm: float

    @classmethod
    def of(cls, defect: Defect, result: Result, recipe: Recipe) -> Self:
        plate, box, scale = result.coverage.region_xyxy, defect.box_xyxy, recipe.mm_per_px
        assert plate
        return cls(
            kind=defect.kind,
            x_mm=round(((box.left + box.right) / 2 - plate.left) * scale.across, 3),
            y_mm=round(((box.top + box.bottom) / 2 - plate.top) * scale.along, 3),
            length_mm=defect.length_mm,
            width_mm=defect.width_mm,
        )

    def __str__(self) -> str:
        size = f"{self.length_mm:.2f} x {self.width_mm:.3f} mm"
        return f"{self.kind} of {size} at ({self.x_mm:.1f}, {self.y_mm:.1f}) mm"


class Check(Record):
    at: datetime
    panel_id: int | None = None
    passed: bool
    reasons: tuple[str, ...] = Field(description="Why it failed.")
    found: tuple[bool, ...] = Field(description="One for each known defect.")


class Identity(Record):
    name: Name
    expect: Literal["good", "bad"]
    panel_id: int = Field(ge=1, lt=1 << 63, description="A stored pass of the plate on the line.")
    part_id: str | None = Field(
        None, min_length=1, max_length=256, description="Every pass with this ID is then a check."
    )
    placement_mm: float = Field(2, gt=0, le=100, description="How far off a defect may lie.")


class Registration(Identity):
    defects: tuple[NonNegativeInt, ...] | None = Field(
        None, max_length=MOST_DEFECTS, description="By index in the panel; else all certain ones."
    )


class GoldenPlate(Identity):
    recipe: str
    registered_at: datetime
    defects: tuple[Known, ...]
    checks: tuple[Check, ...] = Field((), description="Newest first.")

    @classmethod
    def registered(
        cls, given: Registration, panel: Panel, recipe: Recipe, thresholds: Thresholds
    ) -> Self:
        """Raises InputError."""
        where, wanted = f"panel {panel.id}", _VERDICTS[given.expect]
        if panel.origin != "line":
            raise InputError(f"{where} is not an ordinary pass on the line, but {panel.origin}")
        if not panel.inspected:
            raise InputError(f"{where} was not fully inspected")
        if panel.verdict != wanted:
            raise InputError(f"{where} is {panel.verdict}; a {given.expect} plate must be {wanted}")
        certain = [i for i, defect in enumerate(panel.defects) if defect.score >= thresholds.reject]
        usual = certain if given.expect == "bad" else []
        chosen = sorted(set(usual if given.defects is None else given.defects))
        if chosen and chosen[-1] >= len(panel.defects):
            raise InputError(f"{where} has {len(panel.defects)} defects, counted from 0")
        if given.expect == "bad" and not 0 < len(chosen) <= MOST_DEFECTS:
            raise InputError(f"choose 1 to {MOST_DEFECTS} defects of {where}, not {len(chosen)}")
        return cls(
            **given.model_dump(exclude={"defects"}),
            recipe=recipe.name,
            registered_at=datetime.now(UTC),
            defects=tuple(Known.of(panel.defects[index], panel, recipe) for index in chosen),
        )

    @property
    def failed(self) -> bool:
        return bool(self.checks) and not self.checks[0].passed

    def check(self, result: Result, recipe: Recipe) -> Check:
        """More defects than are known fail only a good plate, through its verdict."""
        seen = [Known.of(defect, result, recipe) for defect in result.defects]
        slack_mm = _SIZE_PX * max(recipe.mm_per_px.across, recipe.mm_per_px.along)
        near = [[i for i, s in enumerate(seen) if self._near(k, s)] for k in self.defects]
        alike = [
            [i for i in indexes if _alike(known, seen[i], slack_mm)]
            for known, indexes in zip(self.defects, near, strict=True)
        ]
        found = _matched(alike)
        reasons = [fault.message for fault in result.faults[:1]]
        if recipe.name != self.recipe:
            reasons.append(f"it ran under recipe {recipe.name}, and belongs to {self.recipe}")
        for known, indexes, fitting, ok in zip(self.defects, near, alike, found, strict=True):
            if not ok:
                instead = f"shows as a {seen[indexes[0]]}" if indexes and not fitting else None
                reasons.append(f"the {known} {instead or 'was not found'}")
        if result.verdict != _VERDICTS[self.expect]:
            said = f"its verdict was {result.verdict}, not {_VERDICTS[self.expect]}"
            reasons.append(": ".join((said, *result.reasons[:1])))
        return Check(at=datetime.now(UTC), passed=not reasons, reasons=tuple(reasons), found=found)

    def _near(self, known: Known, seen: Known) -> bool:
        return math.hypot(known.x_mm - seen.x_mm, known.y_mm - seen.y_mm) <= self.placement_mm


def _alike(known: Known, seen: Known, slack_mm: float) -> bool:
    sides = (known.length_mm, seen.length_mm), (known.width_mm, seen.width_mm)
    return known.kind == seen.kind and all(
        abs(now - was) <= max(_SIZE_SHARE * was, slack_mm) for was, now in sides
    )


def _matched(choices: Sequence[Sequence[int]]) -> tuple[bool, ...]:
    """Which known defects get a seen one of their own, in a largest matching (Kuhn's algorithm)."""
    owners: dict[int, int] = {}

    def assign(known: int, tried: set[int]) -> bool:
        for seen in choices[known]:
            if seen not in tried:
                tried.add(seen)
                if seen not in owners or assign(owners[seen], tried):
                    owners[seen] = known
                    return True
        return False

    return tuple(assign(known, set()) for known in range(len(choices)))
