"""Runs a model over labelled images once, and keeps only what the figures and pictures need."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest
from operator import attrgetter

from engines.backends.cpu_network import load_network
from engines.model import OUTLINER, Model
from engines.pipeline import Inspector, Options
from inspection.geometry import Box
from inspection.records import InputError
from inspection.results import Verdict
from inspection.rows import Pixels
from inspection.tracing import WINDOW_PX
from training.data.scenes import Scene
from training.evaluation.naming import Naming
from training.evaluation.outcomes import WHOLE_IMAGE, Outcome, dense, for_each, inspected, scored
from training.evaluation.pixels import Overlap, overlap
from training.pictures import excerpt

EXHIBITS = 12
_EXHIBITS_PER_PANEL = 2


@dataclass(frozen=True)
class Panel:
    name: str
    dense: Outcome
    shipped: Outcome
    """As a station judges it: screened if the model screens."""
    pixels: Overlap | None

    @property
    def bad(self) -> bool:
        return any(map(scored, self.dense.marks))

    @property
    def good(self) -> bool:
        """A panel whose only marks are not scored is neither good nor bad."""
        return not self.dense.marks

    @property
    def verdict(self) -> Verdict:
        return self.shipped.result.verdict


@dataclass(frozen=True)
class Exhibit:
    """A picture of a mistake."""

    gravity: tuple[bool, float]
    """Whether the panel's verdict is wrong; then a miss's area, or a false alarm's score."""
    panel: str
    verdict: Verdict
    kind: str
    box_xyxy: Box
    score: float | None
    picture: Pixels


@dataclass(frozen=True)
class Trial:
    model: Model
    naming: Naming
    panels: tuple[Panel, ...]
    misses: tuple[Exhibit, ...]
    false_alarms: tuple[Exhibit, ...]


def try_model(inspector: Inspector, scenes: Iterable[Scene], naming: Naming) -> Trial:
    """The scenes' marks are of the data's own classes, which `naming` maps."""
    model, review = inspector.model, inspector.model.card.thresholds.review
    screens = not inspector.provenance(WHOLE_IMAGE, Options()).dense
    outliner = load_network(model, OUTLINER, WINDOW_PX, inspector.threads)

    def look(scene: Scene) -> tuple[Panel, list[Exhibit], list[Exhibit]]:
        whole = dense(inspector, scene)
        shipped = inspected(inspector, scene, Options()) if screens else whole
        boxes = (defect.box_xyxy for defect in whole.result.defects if defect.score >= review)
        panel = Panel(scene.name, whole, shipped, overlap(scene, boxes, outliner))
        misses = _misses(scene, panel, naming, review)
        return panel, list(misses), list(_false_alarms(scene, panel, review))

    panels, misses, false_alarms = [], list[Exhibit](), list[Exhibit]()
    for panel, missed, false in for_each(look, map(naming.relabelled, scenes), inspector.threads):
        panels.append(panel)
        misses = nlargest(EXHIBITS, misses + missed, attrgetter("gravity"))
        false_alarms = nlargest(EXHIBITS, false_alarms + false, attrgetter("gravity"))
    if not panels:
        raise InputError("there are no images to evaluate")
    return Trial(model, naming, tuple(panels), tuple(misses), tuple(false_alarms))


def _misses(scene: Scene, panel: Panel, naming: Naming, review: float) -> Iterator[Exhibit]:
    missed = (m for m in scene.marks if scored(m) and not panel.shipped.finds(m, review))
    for mark in nlargest(_EXHIBITS_PER_PANEL, missed, lambda mark: mark.box_xyxy.area):
        box, best = mark.box_xyxy, panel.dense.best_for(mark)
        yield Exhibit(
            (panel.verdict == Verdict.OK, box.area),
            *(panel.name, panel.verdict, naming.classes[mark.kind], box),
            best.score if best else None,
            excerpt(scene, box, ()),
        )


def _false_alarms(scene: Scene, panel: Panel, review: float) -> Iterator[Exhibit]:
    false = (defect for defect in panel.shipped.false_defects() if defect.score >= review)
    for defect in nlargest(_EXHIBITS_PER_PANEL, false, attrgetter("score")):
        yield Exhibit(
            (panel.good, defect.score),
            *(panel.name, panel.verdict, defect.kind, defect.box_xyxy),
            defect.score,
            excerpt(scene, defect.box_xyxy, [defect]),
        )
