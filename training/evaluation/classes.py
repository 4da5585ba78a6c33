"""Figures for each class, from pairing listed defects with labels one to one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

import numpy as np

from inspection.records import Record
from training.evaluation.coco import Precision
from training.evaluation.outcomes import Outcome, kind_of, scored
from training.evaluation.rates import percent

_LEAST_IOU = 0.5

Fate = Literal["correct", "wrong", "dubious", "missed"]
FATES: tuple[Fate, ...] = get_args(Fate)


class ClassFigures(Record):
    """In percent; None where there is nothing to divide by."""

    name: str
    labels: int
    listed: int
    ap50: float | None
    ap50_95: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    classification_accuracy: float | None
    """Of the labels that a listed defect fits, the share whose class it names."""
    fates: dict[Fate, float | None]


class Pairing:
    """Defects from `least_score` on, each paired with at most one label that its box fits."""

    def __init__(
        self, outcomes: Sequence[Outcome], classes: Sequence[str], least_score: float
    ) -> None:
        self._classes, self._least_score, none = classes, least_score, len(classes)
        self.confusion = np.zeros((none + 1, none + 1), np.int64)
        """Rows are labels and columns are listed defects. The last of each stands for none."""
        self._fates: Counter[tuple[int, Fate]] = Counter()
        for outcome in outcomes:
            for labelled, listed, fate in self._pairs(outcome):
                self.confusion[labelled, listed] += 1
                self._fates[labelled, fate] += 1

    def of_class(self, kind: int, precision: Precision) -> ClassFigures:
        return self._figures(self._classes[kind], [kind], precision.means(kind))

    def overall(self, precision: Precision) -> ClassFigures:
        """AP and fates are means over the classes. The rest counts all defects together."""
        return self._figures("all", list(range(len(self._classes))), precision.means())

    def _figures(self, name: str, kinds: list[int], means: Sequence[float | None]) -> ClassFigures:
        rows, right = self.confusion[kinds], self.confusion[kinds, kinds].sum()
        labels, listed = int(rows.sum()), int(self.confusion[:, kinds].sum())
        sizes = {kind: size for kind, size in zip(kinds, rows.sum(axis=1), strict=True) if size}
        shares = {f: sum(self._fates[k, f] / size for k, size in sizes.items()) for f in FATES}
        return ClassFigures(
            name=name,
            labels=labels,
            listed=listed,
            ap50=means[0],
            ap50_95=means[1],
            precision=percent(right, listed),
            recall=percent(right, labels),
            f1=percent(2 * right, labels + listed),
            classification_accuracy=percent(right, rows[:, :-1].sum()),
            fates={fate: percent(share, len(sizes)) for fate, share in shares.items()},
        )

    def _pairs(self, outcome: Outcome) -> Iterator[tuple[int, int, Fate]]:
        """The class of a label and of its defect, or `none` for either, and the label's fate."""
        none, marks = len(self._classes), outcome.marks
        listed = {id(d): d for d in outcome.result.defects if d.score >= self._least_score}
        kinds = {key: kind_of(defect, self._classes) for key, defect in listed.items()}
        touched, excused = set(), set()
        fits, named = [], defaultdict[int, set[int]](set)
        for index, mark in enumerate(marks):
            for defect in (d for d in outcome.touching(mark) if id(d) in listed):
                key, iou = id(defect), defect.box_xyxy.iou(mark.box_xyxy)
                touched.add(index)
                if not scored(mark):
                    excused.add(key)
                elif iou >= _LEAST_IOU:
                    fits.append((kinds[key] != mark.kind, -defect.score, -iou, index, key))
                    named[index].add(kinds[key])
        paired: dict[int, int] = {}
        for *_, index, key in sorted(fits, key=lambda fit: fit[:4]):
            if index not in paired and key in kinds:
                paired[index] = kinds.pop(key)
        for index, mark in enumerate(marks):
            if scored(mark):
                kind = paired.get(index, none)
                fate: Fate = "dubious" if index in touched else "missed"
                if kind != none and named[index] == {kind}:
                    fate = "correct" if kind == mark.kind else "wrong"
                yield mark.kind, kind, fate
        yield from ((none, kind, "wrong") for key, kind in kinds.items() if key not in excused)
