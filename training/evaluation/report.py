"""A trial as one HTML page, which needs no network and no script."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib.metadata import version
from importlib.resources import files

import jinja2
import numpy as np
from PIL import Image

from inspection.results import Verdict
from inspection.rows import Pixels
from training.evaluation.assessment import Assessment, assess, flips
from training.evaluation.coco import RECALLS, Precision, precision_of
from training.evaluation.naming import CLASSLESS
from training.evaluation.outcomes import LEAST_SCORE, scored
from training.evaluation.trial import Trial
from training.pictures import Chart, svg

_THRESHOLDS = np.linspace(LEAST_SCORE, 1, 197)
_PERCENT = (-3, 103)


@dataclass(frozen=True)
class Report:
    trial: Trial

    @cached_property
    def precision(self) -> Precision:
        return precision_of([panel.dense for panel in self.trial.panels], self.trial.naming.classes)

    @cached_property
    def figures(self) -> Assessment:
        return assess(self.trial, self.precision)

    def cautions(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        figures = self.figures
        if figures.class_blind and self.trial.model.classes != CLASSLESS:
            yield "The labels name no classes, so the model's classes are not scored."
        if lacking := [
            c.name for c in figures.classes if c.labels and c.name in figures.unknown_classes
        ]:
            yield f"The model lacks these classes, which score 0: {', '.join(lacking)}."
        if figures.defects and (untried := [c.name for c in figures.classes if not c.labels]):
            yield f"No label has these classes, so their escapes are unknown: {', '.join(untried)}."
        if self.trial.model.card.trained_on.painted_only:
            yield "The model has seen no real defect, only synthetic ones painted on good images."
        if figures.error_images:
            results = (panel.shipped.result for panel in self.trial.panels)
            reason = next(r.reasons[0] for r in results if r.verdict == Verdict.ERROR)
            yield f"Panels with ERROR: {figures.error_images}. The first says: {reason}"
        if not self.trial.model.card.proven:
            yield "The model found too few of its held-out defects, so it passes no panel."

    def html(self, data: str, notes: Sequence[str] = (), against: "Report | None" = None) -> str:
        """`data` names the images. `notes` are what a reader must know about them."""
        pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        pages.filters.update(figure=figure, png=_png, svg=_svg)
        page = pages.from_string((files(__package__) / "report.html").read_text("utf-8"))
        text = page.render(
            data=data,
            notes=notes,
            trial=self.trial,
            figures=self.figures,
            charts=[chart for chart in (self._precision(), self._errors()) if chart.lines],
            against=against,
            flips=flips(self.trial, against.trial) if against else (),
            made=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %z"),
            version=version("linescan-aoi"),
        )
        return text.encode(errors="replace").decode()  # A file's name need not be valid UTF-8.

    def _precision(self) -> Chart:
        curves = zip(self.trial.naming.classes, self.precision.table[0].T, strict=True)
        lines = {name: (100 * RECALLS, 100 * curve) for name, curve in curves if curve[0] >= 0}
        return Chart(
            "Precision and recall at IoU 0.5", "Recall (%)", "Precision (%)", lines, {}, _PERCENT
        )

    def _errors(self) -> Chart:
        """By scores alone: anomalies and faults hold a panel at any threshold."""
        panels, lines = self.trial.panels, {}
        top = [max((d.score for d in p.dense.result.defects), default=0) for p in panels]
        best = [p.dense.best_for(m) for p in panels for m in p.dense.marks if scored(m)]
        for name, scores, wrong_below in (
            ("Escapes", [s for s, p in zip(top, panels, strict=True) if p.bad], True),
            ("False rejects", [s for s, p in zip(top, panels, strict=True) if p.good], False),
            ("Missed defects", [defect.score if defect else 0 for defect in best], True),
        ):
            if scores:
                below = 100 * np.searchsorted(np.sort(scores), _THRESHOLDS) / len(scores)
                lines[name] = _THRESHOLDS, below if wrong_below else 100 - below
        marked = dict(self.trial.model.card.thresholds)
        return Chart(
            "Errors at other thresholds", "Review threshold", "Share (%)", lines, marked, _PERCENT
        )


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _png(pixels: Pixels) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return _inline("image/png", file.getvalue())


def _svg(chart: Chart) -> str:
    return _inline("image/svg+xml", svg(chart))


def _inline(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
