"""How well a model does on labelled images, through the production pipeline."""

import contextlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from engines.pipeline import Inspector, Options
from engines.workers import in_order
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.records import Record
from inspection.results import Defect, Result, Verdict
from inspection.rows import ArrayRows
from training.data.scenes import Mark, Scene

LEAST_SCORE = 0.02
_WHOLE_IMAGE = Recipe(name="whole-image")


@dataclass(frozen=True)
class Outcome:
    """One image's labels and its result, which lists defects down to LEAST_SCORE."""

    marks: tuple[Mark, ...]
    result: Result

    def best_for(self, mark: Mark) -> Defect | None:
        """The highest-scoring defect on a mark, whatever its kind and however well it fits."""
        on_it = (defect for defect in self.result.defects if _touches(defect.box_xyxy, mark))
        return max(on_it, key=lambda defect: defect.score, default=None)

    def false_defects(self) -> list[Defect]:
        return [
            defect
            for defect in self.result.defects
            if not any(_touches(defect.box_xyxy, mark) for mark in self.marks)
        ]


class Evaluation(Record):
    images: int
    defects: int
    map50: float | None
    """COCO mAP at IoU 0.5, in percent."""
    map50_95: float | None
    map50_area: float | None
    """As the area under the curve. COCO's 101 points take a whole percent for the first miss."""
    defects_found: int
    """True defects that a listed one touches, at the model's thresholds."""
    false_defects: int
    bad_images: int
    bad_images_caught: int
    """NG or REVIEW."""
    good_images: int
    good_images_passed: int
    error_images: int


def run(inspector: Inspector, scenes: Iterable[Scene]) -> Iterator[Outcome]:
    def inspect(scene: Scene) -> Outcome:
        options = Options(min_score=LEAST_SCORE)
        inspection = inspector.inspect(ArrayRows(scene.pixels), _WHOLE_IMAGE, options)
        return Outcome(scene.marks, inspection.result)

    return in_order(inspect, scenes, inspector.threads)


def summarise(
    outcomes: Sequence[Outcome], classes: Sequence[str], least_score: float
) -> Evaluation:
    bad = [o.result.verdict for o in outcomes if any(map(scored, o.marks))]
    good = [o.result.verdict for o in outcomes if not o.marks]
    best = [o.best_for(mark) for o in outcomes for mark in o.marks if scored(mark)]
    map50, map50_95, map50_area = mean_average_precision(outcomes, classes)
    return Evaluation(
        images=len(outcomes),
        defects=len(best),
        map50=map50,
        map50_95=map50_95,
        map50_area=map50_area,
        defects_found=sum(d is not None and d.score >= least_score for d in best),
        false_defects=sum(d.score >= least_score for o in outcomes for d in o.false_defects()),
        bad_images=len(bad),
        bad_images_caught=bad.count(Verdict.NG) + bad.count(Verdict.REVIEW),
        good_images=len(good),
        good_images_passed=good.count(Verdict.OK),
        error_images=sum(o.result.verdict == Verdict.ERROR for o in outcomes),
    )


def scored(mark: Mark) -> bool:
    return mark.required and mark.rated


def mean_average_precision(
    outcomes: Sequence[Outcome], classes: Sequence[str]
) -> tuple[float | None, ...]:
    """COCO's at IoU 0.5 and over 0.5 to 0.95, then the area at 0.5. None if nothing is to find."""
    truths, listed = [], []
    for image, outcome in enumerate(outcomes):
        for mark in outcome.marks:
            # COCO neither demands a crowd nor counts what is found inside one, of any class.
            box = mark.box_xyxy if scored(mark) else mark.box_xyxy.grown(3)
            for kind in [mark.kind] if scored(mark) else range(len(classes)):
                truths.append(_annotation(image, kind, box) | {"iscrowd": int(not scored(mark))})
        for defect in outcome.result.defects:
            kind = classes.index(defect.kind) if len(classes) > 1 else 0  # Masks name no class.
            listed.append(_annotation(image, kind, defect.box_xyxy) | {"score": defect.score})
    with contextlib.redirect_stdout(io.StringIO()):
        sets = (_coco(part, len(outcomes), len(classes)) for part in (truths, listed))
        evaluator = COCOeval(*sets, iouType="bbox")
        evaluator.params.areaRng, evaluator.params.maxDets = [[0, float("inf")]], [1000]
        coco_recalls = evaluator.params.recThrs
        recalls = evaluator.params.recThrs = np.union1d(coco_recalls, np.arange(0.0005, 1, 0.001))
        evaluator.evaluate()
        evaluator.accumulate()
    precision = evaluator.eval["precision"]  # IoU, recall, class, area, count; -1 for no truth.
    if not (precision >= 0).any():
        return None, None, None
    coco = np.isin(recalls, coco_recalls)
    parts = precision[0, coco], precision[:, coco], precision[0, ~coco]
    return tuple(round(100 * float(part[part >= 0].mean()), 2) for part in parts)


def _touches(box: Box, mark: Mark) -> bool:
    return mark.touches(box.grown(2))


def _annotation(image: int, kind: int, box: Box) -> dict[str, Any]:
    xywh = [box.left, box.top, box.width, box.height]
    return {"image_id": image, "category_id": kind, "bbox": xywh, "area": box.area}


def _coco(annotations: list[dict[str, Any]], images: int, classes: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(images)],
        "categories": [{"id": index} for index in range(classes)],
        "annotations": [item | {"id": index} for index, item in enumerate(annotations, start=1)],
    }
    coco.createIndex()
    return coco
