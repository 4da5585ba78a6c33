"""Finds the images that show the same part: copies, other exposures and augmented versions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from training.data.samples import Sample
from training.data.scenes import Mark
from training.data.unions import Unions

_ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-f]{32}\.\w+$")
_MOST_SHOTS = 16
"""More images than this that look alike show how the product looks, not one part."""
_ALIKE = 0.85
_ALIKE_WITH_SAME_MARKS = 0.6
_SAME_MARKS_IOU = 0.5
_SIZE_TOLERANCE = 0.15
_SHIFTS = ((1, 0), (0, 1), (1, 1), (1, -1))
"""The opposite ones are met when the two images change places."""
_BLOCK = 2048
_PASSES = 6


def pooled(samples: Sequence[Sample]) -> list[Sample]:
    """An image that is filed under two classes has, in each copy, the marks of both."""
    marks = defaultdict[object, dict[int, list[Mark]]](dict)
    for sample in sorted(samples, key=lambda sample: -len(sample.marks)):
        by_kind = marks[sample.part, sample.picture.digest]
        for kind in {mark.kind for mark in sample.marks} - by_kind.keys():
            by_kind[kind] = [mark for mark in sample.marks if mark.kind == kind]

    def completed(sample: Sample) -> Sample:
        own, by_kind = {m.kind for m in sample.marks}, marks[sample.part, sample.picture.digest]
        further = [mark for kind in sorted(by_kind.keys() - own) for mark in by_kind[kind]]
        return replace(sample, marks=(*sample.marks, *further)) if further else sample

    return [completed(sample) for sample in samples]


def same_parts(samples: Sequence[Sample]) -> list[list[Sample]]:
    """Every sample, in groups that a split must keep whole."""
    unions, firsts = Unions(), dict[object, int]()
    for index, sample in enumerate(samples):
        unions.join(index, firsts.setdefault(sample.picture.digest, index))
        if source := _ROBOFLOW_COPY.search(sample.name):
            unions.join(index, firsts.setdefault(source[1], index))
    distinct = [i for i, sample in enumerate(samples) if firsts[sample.picture.digest] == i]
    for bad in (False, True):
        # The order must not depend on names, since it decides which images are compared.
        own = [index for index in distinct if bool(samples[index].marks) == bad]
        own.sort(key=lambda index: samples[index].picture.digest)
        for group in _lookalikes([samples[index] for index in own]):
            # Good parts of one product may all look the same.
            if len(group) <= (_MOST_SHOTS if bad else min(_MOST_SHOTS, len(own) // 2)):
                for member in group[1:]:
                    unions.join(own[group[0]], own[member])
    return [[samples[index] for index in group] for group in unions.groups(len(samples))]


def _lookalikes(samples: Sequence[Sample]) -> list[list[int]]:
    unions = Unions()
    if samples:
        least = _ALIKE_WITH_SAME_MARKS if samples[0].marks else _ALIKE
        for one, other in _close_pairs(np.stack([_look(s) for s in samples]), least):
            if _agree(samples[one], samples[other]):
                unions.join(one, other)
    return unions.groups(len(samples))


def _look(sample: Sample) -> NDArray[np.float16]:
    """The thumbnail's detail, which exposure hardly changes."""
    levels = np.log(sample.picture.thumbnail.astype(np.float32) + 8)
    detail = cv2.GaussianBlur(levels, (0, 0), 0.8) - cv2.GaussianBlur(levels, (0, 0), 2)
    # Otherwise the part's outline would outweigh its surface.
    detail /= cv2.GaussianBlur(np.abs(detail), (0, 0), 3) + 1e-3
    return detail.astype(np.float16)


def _vectors(looks: NDArray[np.float16], dx: int = 0, dy: int = 0) -> NDArray[np.float32]:
    """Of length 1 unless the image is blank. Two shots are seldom framed quite alike."""
    middle = looks[:, 4 + dy : -4 + dy : 2, 4 + dx : -4 + dx : 2]
    vectors = middle.reshape(len(looks), -1).astype(np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1))


def _close_pairs(looks: NDArray[np.float16], least: float) -> Iterator[tuple[int, int]]:
    """A large set is compared in blocks, sorted along several directions, to keep time linear."""
    rng, vectors = np.random.default_rng(0), _vectors(looks)
    for _ in range(1 if len(looks) <= _BLOCK else _PASSES):
        order = np.argsort(vectors @ rng.standard_normal(vectors.shape[1], np.float32))
        for start in range(0, len(order), _BLOCK):
            block = order[start : start + _BLOCK]
            likeness = vectors[block] @ vectors[block].T
            for shift in _SHIFTS:
                np.maximum(
                    likeness, vectors[block] @ _vectors(looks[block], *shift).T, out=likeness
                )
            np.fill_diagonal(likeness, 0)
            for row in np.flatnonzero(likeness.max(axis=1) > least):
                nearest = np.argsort(-likeness[row])[:_MOST_SHOTS]
                for column in nearest[likeness[row, nearest] > least]:
                    yield int(block[row]), int(block[column])


def _agree(one: Sample, other: Sample) -> bool:
    """Whether they have the same shape, and their defects the same places."""
    stretch = one.width * other.height / (one.height * other.width)
    if abs(np.log(stretch)) > _SIZE_TOLERANCE:
        return False
    if not one.marks:
        return True
    ours, theirs = _covered(one), _covered(other)
    return bool((ours & theirs).sum() >= _SAME_MARKS_IOU * (ours | theirs).sum())


def _covered(sample: Sample, cells: int = 64) -> NDArray[np.bool_]:
    covered = np.zeros((cells, cells), np.bool_)
    for mark in sample.marks:
        left, top, right, bottom = (
            np.array(mark.box_xyxy) * cells // ((sample.width, sample.height) * 2)
        )
        covered[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2] = True
    return covered
