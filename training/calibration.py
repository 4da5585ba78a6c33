"""Thresholds and class facts, from images that the networks did not learn from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engines.card import ClassCard
from inspection.measuring import measure_box, measure_outline
from inspection.outlines import Outline
from inspection.recipes import Scale, Thresholds
from training.data.scenes import Mark
from training.evaluation import LEAST_SCORE, Outcome, scored

_SOFTNESS = 0.4
"""In logits. Errors count a little before a threshold reaches them, which centres it in a gap."""
_FALSE_REVIEW_COST, _FALSE_REJECT_COST = 1.0, 3.0
"""Against 1 for a missed defect."""
_ON_BAD_IMAGE = 0.25
"""A false defect counts so much where the image is rejected anyway. It may even be a real one."""
_LEAST_RECALL = 0.9


def logit(scores: ArrayLike) -> NDArray[np.float64]:
    clipped = np.clip(np.asarray(scores, np.float64), 1e-7, 1 - 1e-7)
    return np.asarray(np.log(clipped / (1 - clipped)))


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(1 / (1 + np.exp(-np.asarray(logits, np.float64))))


def choose_thresholds(
    true_scores: Sequence[float], false_scores: Sequence[float], false_weights: Sequence[float]
) -> Thresholds:
    """The thresholds of least cost, given the scores of true defects and of false ones."""
    choices = np.linspace(logit(LEAST_SCORE * 2), logit(0.95), 200)
    # The unseen errors just outside the listed range keep a threshold from either end.
    missed = sigmoid((choices[:, None] - logit([*true_scores, 0.95])) / _SOFTNESS).sum(axis=1)
    above = sigmoid((logit([*false_scores, LEAST_SCORE]) - choices[:, None]) / _SOFTNESS)
    false = above @ np.array([*false_weights, 1])
    review, reject = (
        round(float(sigmoid(choices[np.argmin(missed + cost * false)])), 3)
        for cost in (_FALSE_REVIEW_COST, _FALSE_REJECT_COST)
    )
    return Thresholds(review=review, reject=max(review, reject))


def calibrate_thresholds(outcomes: Sequence[Outcome]) -> Thresholds:
    best = (o.best_for(mark) for o in outcomes for mark in o.marks if scored(mark))
    false = [(d.score, bool(o.marks)) for o in outcomes for d in o.false_defects()]
    # With no good image, the bad ones must speak for those too.
    on_bad = 1 if all(outcome.marks for outcome in outcomes) else _ON_BAD_IMAGE
    return choose_thresholds(
        [defect.score for defect in best if defect],
        [score for score, _ in false],
        [on_bad if bad else 1 for _, bad in false],
    )


def describe_class(
    kind: int, name: str, outcomes: Sequence[Outcome], thresholds: Thresholds
) -> ClassCard:
    """Whether a class's outlines can be trusted, and the smallest of it that is found."""
    pairs = [(m, o.best_for(m)) for o in outcomes for m in o.marks if m.kind == kind and scored(m)]
    found = [defect is not None and defect.score >= thresholds.review for _, defect in pairs]
    fits = [
        defect.outlined and defect.box_xyxy.grown(2).iou(mark.box_xyxy.grown(2)) >= 0.5
        for (mark, defect), is_found in zip(pairs, found, strict=True)
        if defect and is_found
    ]
    sizes = np.array([_size(mark) for mark, _ in pairs]).reshape(-1, 2)
    return ClassCard(
        name=name,
        outlined=2 * sum(fits) > len(fits),
        smallest_length_px=smallest_found(sizes[:, 0], found),
        smallest_width_px=smallest_found(sizes[:, 1], found),
        held_out=len(found),
        found=sum(found),
    )


def smallest_found(sizes: NDArray[np.float64], found: Sequence[bool]) -> float | None:
    """The smallest size from which the next 20 defects up, or at least 5, are nearly all found."""
    order = np.argsort(sizes, kind="stable")
    hits = np.array(found, bool)[order]
    for first in np.flatnonzero(hits[:-4]):
        if hits[first : first + 20].mean() >= _LEAST_RECALL:
            return round(float(sizes[order[first]]), 1)
    return None


def _size(mark: Mark) -> tuple[float, float]:
    if mark.boxed:
        return measure_box(mark.box_xyxy, Scale(across=1, along=1))
    outline = Outline(np.stack((mark.x, mark.y), axis=1).astype(np.int32), mark.cover)
    return measure_outline(outline, Scale(across=1, along=1))
