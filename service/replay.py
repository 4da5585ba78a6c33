"""Judges stored panels again by a draft recipe, with the line's own rules and no inference."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Engine, Row, func, select

from engines.model import Model
from inspection.geometry import Box
from inspection.grounds import Ground
from inspection.recipes import Recipe, Thresholds
from inspection.records import Record
from inspection.results import Verdict
from inspection.rules import Judgement, judge
from inspection.tiling import Grid
from service.panels import NewPanel
from service.store import recipe_versions
from service.store.search import Search, Span, find
from service.store.tables import decisions, marks, panels

MOST_PANELS = 1_000_000
_BATCH = 500
_IMAGING = ("roi", "plate", "imaging", "overlap_px", "mm_per_px", "bit_depth")

Unknown = Literal[
    "below_kept",
    "boxes_only",
    "screened",
    "unexplained",
    "rejoined",
    "uncovered",
    "masked",
    "imaging",
    "old_record",
]
LeftOut = Literal["other_model", "not_inspected"]
Reviewed = Literal["bad", "good"]

MEANINGS: dict[Unknown | LeftOut, str] = {
    "below_kept": "nothing was kept of what scored as low as the draft's review threshold",
    "boxes_only": "a candidate that now counts was measured only by its box",
    "screened": "the screen cleared tiles that the draft would send to the detector",
    "unexplained": "a defect that is no longer listed might be taken for an anomaly",
    "rejoined": "boxes that meet where tiles do might be joined otherwise, to another size",
    "uncovered": "anomalies were not looked for in an area that is no longer ignored",
    "masked": "over half of the region is ignored, which may leave too little to judge",
    "imaging": "the region, plate, scale or image limits differ, and need the pixels",
    "old_record": "the recipe that judged them was not kept, so it cannot be compared",
    "other_model": "another model judged them, whose scores do not compare",
    "not_inspected": "they were not fully inspected, and no recipe makes them OK",
}


class ReplayScope(Span):
    last: int = Field(50_000, ge=1, le=MOST_PANELS, description="How many of the newest panels.")
    origin: Literal["line", "upload"] = "line"
    lot: str | None = Field(None, min_length=1)
    listed: int = Field(200, ge=0, le=10_000, description="The most flips to list of each change.")


class Flip(Record):
    id: int
    part_id: str | None
    reviewed: Reviewed | None
    ground: Ground | None = Field(description="The draft's first, or else the one that it drops.")
    unknowns: tuple[Unknown, ...]


class Change(Record):
    before: Verdict
    after: Verdict
    panels: int
    reviewed_bad: int = Field(description="Decided NG, or undecided with a defect marked real.")
    reviewed_good: int = Field(description="Decided OK.")
    flips: tuple[Flip, ...] = Field(description="Those reviewed as bad first, then the newest.")


class Replay(Record):
    panels: int = Field(description="That were judged again.")
    before: dict[Verdict, int] = Field(description="By the version in force.")
    after: dict[Verdict, int] = Field(description="By the draft.")
    changes: tuple[Change, ...] = Field(description="Those to OK first.")
    unknowns: dict[Unknown, int] = Field(description="Panels that the line might judge otherwise.")
    left_out: dict[LeftOut, int]


def replay(engine: Engine, model: Model, name: str, draft: Recipe, scope: ReplayScope) -> Replay:
    """Over the panels that any version of the recipe `name` judged. Raises InputError.

    The draft is compared with the version in force, so that only the edit's own effect shows.
    """
    model.check_recipe(draft)
    with engine.connect() as connection:
        versions = recipe_versions.history(connection, name)
    known = {version.sha256: version.recipe for version in versions} | {draft.sha256: draft}
    doubts = {sha256: _differences(recipe, draft) for sha256, recipe in known.items()}
    draft_sha256, masked = draft.sha256, lru_cache(partial(_is_mostly_ignored, draft))
    before: Counter[Verdict] = Counter()
    after: Counter[Verdict] = Counter()
    unknowns: Counter[Unknown] = Counter()
    left_out: Counter[LeftOut] = Counter()
    changes: dict[tuple[Verdict, Verdict], _Flips] = {}
    for row in _rows(engine, name, scope):
        panel = NewPanel.model_validate_json(row.record)
        if panel.provenance.model_sha256 != model.sha256:
            left_out["other_model"] += 1
            continue
        if not panel.inspected:
            left_out["not_inspected"] += 1
            continue
        sha256, old = panel.provenance.recipe_sha256, Judgement(panel.verdict, (), panel.grounds)
        if versions and sha256 != versions[0].sha256:
            old = _judged(panel, versions[0].recipe, model)
        new = _judged(panel, draft, model)
        used = _thresholds(known[sha256], model) if sha256 in known else model.card.thresholds
        unsure = (*doubts.get(sha256, ("old_record",)), *_unkept(panel, used, draft, model))
        if sha256 != draft_sha256 and masked(panel.coverage.region_xyxy):
            unsure += ("masked",)
        before[old.verdict] += 1
        after[new.verdict] += 1
        for unknown in unsure:
            unknowns[unknown] += 1
        if new.verdict != old.verdict:
            flip = Flip(
                id=row.id,
                part_id=panel.part_id,
                reviewed=_reviewed(row.decision, row.real),
                ground=next(iter(new.grounds or old.grounds), None),
                unknowns=unsure,
            )
            changes.setdefault((old.verdict, new.verdict), _Flips(scope.listed)).add(flip)
    order = sorted(changes, key=lambda change: (change[1] != Verdict.OK, change))
    return Replay(
        panels=before.total(),
        before={verdict: before[verdict] for verdict in Verdict},
        after={verdict: after[verdict] for verdict in Verdict},
        changes=tuple(changes[change].change(*change) for change in order),
        unknowns=unknowns,
        left_out=left_out,
    )


class _Flips:
    """Counts them all, and keeps no more than can be listed."""

    def __init__(self, listed: int) -> None:
        self._listed = listed
        self._counts: Counter[Reviewed | None] = Counter()
        self._bad: list[Flip] = []
        self._others: list[Flip] = []

    def add(self, flip: Flip) -> None:
        self._counts[flip.reviewed] += 1
        if len(kept := self._bad if flip.reviewed == "bad" else self._others) < self._listed:
            kept.append(flip)

    def change(self, before: Verdict, after: Verdict) -> Change:
        return Change(
            before=before,
            after=after,
            panels=self._counts.total(),
            reviewed_bad=self._counts["bad"],
            reviewed_good=self._counts["good"],
            flips=(*self._bad, *self._others)[: self._listed],
        )


def _thresholds(recipe: Recipe, model: Model) -> Thresholds:
    return recipe.thresholds or model.card.thresholds


def _judged(panel: NewPanel, recipe: Recipe, model: Model) -> Judgement:
    found, thresholds = (*panel.defects, *panel.candidates), _thresholds(recipe, model)
    return judge(found, panel.anomalies, (), panel.coverage, recipe, thresholds, model.card.proven)


def _differences(used: Recipe, draft: Recipe) -> tuple[Unknown, ...]:
    """What the draft changes that acts before the rules."""
    imaging = any(getattr(used, key) != getattr(draft, key) for key in _IMAGING)
    uncovered = not all(
        any(_holds(new.box_mm, old.box_mm) for new in draft.ignored) for old in used.ignored
    )
    found: dict[Unknown, bool] = {"imaging": imaging, "uncovered": uncovered}
    return tuple(unknown for unknown, applies in found.items() if applies)


def _is_mostly_ignored(draft: Recipe, region: Box | None) -> bool:
    if not (region and draft.ignored):
        return False
    ignored = (area.in_pixels(region, draft.mm_per_px) & region for area in draft.ignored)
    return 2 * sum(box.area for box in ignored) > region.area


def _holds(outer: Sequence[float], inner: Sequence[float]) -> bool:
    return all(outer[i] <= inner[i] and inner[i + 2] <= outer[i + 2] for i in (0, 1))


def _unkept(panel: NewPanel, used: Thresholds, draft: Recipe, model: Model) -> Iterator[Unknown]:
    """What other thresholds than the `used` ones would have made the pipeline do otherwise."""
    review, usual = _thresholds(draft, model).review, model.card.thresholds.review
    if review < (panel.candidates_from or used.review):
        yield "below_kept"
    if review < usual and not panel.provenance.dense:
        yield "screened"
    if any(candidate.score >= review for candidate in panel.candidates):
        yield "boxes_only"
    if any(defect.score < review for defect in panel.defects):
        yield "unexplained"
    boxes = [defect.box_xyxy for defect in panel.defects if not defect.outlined]
    if boxes and used != _thresholds(draft, model) and (region := panel.coverage.region_xyxy):
        grid = Grid(region, model.card.tile_px, draft.overlap_px)
        if any(_is_on_a_seam(box.grown(1), grid) for box in boxes):
            yield "rejoined"


def _is_on_a_seam(box: Box, grid: Grid) -> bool:
    tiles = (tile for band in grid.bands if (band & box).area for tile in grid.tiles(band))
    return sum(bool((tile & box).area) for tile in tiles) > 1


def _reviewed(decision: str | None, real: bool) -> Reviewed | None:
    if decision:
        return "good" if decision == Verdict.OK else "bad"
    return "bad" if real else None


def _rows(engine: Engine, name: str, scope: ReplayScope) -> Iterator[Row[Any, Any, Any, bool]]:
    """Newest first. No snapshot outlasts a batch, so the station's log does not grow meanwhile."""
    decision = select(decisions.c.verdict).where(decisions.c.panel_id == panels.c.id)
    last_marks = select(func.max(marks.c.id)).where(marks.c.panel_id == panels.c.id)
    last_marks = last_marks.group_by(marks.c.defect).correlate(panels)
    real = select(marks.c.id).where(marks.c.id.in_(last_marks), marks.c.label == "real").exists()
    query = select(
        panels.c.id,
        panels.c.record,
        decision.order_by(decisions.c.id.desc()).limit(1).scalar_subquery().label("decision"),
        real.label("real"),
    ).where(func.json_extract(panels.c.record, "$.provenance.recipe") == name)
    left, cursor = scope.last, None
    while left:
        search = Search(**scope.model_dump(exclude={"last", "listed"}), limit=_BATCH, cursor=cursor)
        with engine.connect() as connection:
            ids = find(connection, search)[:_BATCH]
            chosen = query.where(panels.c.id.in_(ids)).order_by(panels.c.id.desc()).limit(left)
            rows = connection.execute(chosen).all()
        yield from rows
        if len(ids) < _BATCH:
            return
        left, cursor = left - len(rows), str(ids[-1])
