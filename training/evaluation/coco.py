"""Average precision, by the COCO project's own evaluator."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from inspection.geometry import Box
from training.evaluation.outcomes import Outcome, kind_of, scored

_COCO_RECALLS = np.linspace(0, 1, 101)
RECALLS = np.union1d(_COCO_RECALLS, np.arange(0.0005, 1, 0.001))
_LEAST_LISTED = 1000
"""Scored for each image and class. COCO's 100 would leave out defects of a dusty plate."""


@dataclass(frozen=True)
class Precision:
    table: NDArray[np.float64]
    """By IoU (0.5 to 0.95), by RECALLS and by class. It is -1 for a class with no label."""

    def means(self, kind: int | None = None) -> tuple[float | None, ...]:
        """COCO's AP at IoU 0.5 and over 0.5 to 0.95, then the area under the curve at 0.5.

        In percent, of one class or over all. None if there is nothing to find.
        """
        table = self.table if kind is None else self.table[..., kind]
        if not (table >= 0).any():
            return None, None, None
        coco = np.isin(RECALLS, _COCO_RECALLS)
        parts = table[0, coco], table[:, coco], table[0, ~coco]
        return tuple(round(100 * float(part[part >= 0].mean()), 2) for part in parts)


def precision_of(outcomes: Sequence[Outcome], classes: Sequence[str]) -> Precision:
    truths, listed = [], []
    for image, outcome in enumerate(outcomes):
        for mark in outcome.marks:
            # COCO neither demands a crowd nor counts what is found inside one, of any class.
            box = mark.box_xyxy if scored(mark) else mark.box_xyxy.grown(3)
            for kind in [mark.kind] if scored(mark) else range(len(classes)):
                truths.append(_annotation(image, kind, box) | {"iscrowd": int(not scored(mark))})
        for defect in outcome.result.defects:
            found = _annotation(image, kind_of(defect, classes), defect.box_xyxy)
            listed.append(found | {"score": defect.score})
    most_marks = max((len(outcome.marks) for outcome in outcomes), default=0)
    with contextlib.redirect_stdout(io.StringIO()):
        sets = (_coco(part, len(outcomes), len(classes)) for part in (truths, listed))
        evaluator = COCOeval(*sets, iouType="bbox")
        evaluator.params.areaRng, evaluator.params.recThrs = [[0, float("inf")]], RECALLS
        evaluator.params.maxDets = [max(_LEAST_LISTED, 2 * most_marks)]
        evaluator.evaluate()
        evaluator.accumulate()
    return Precision(evaluator.eval["precision"][..., 0, 0])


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
