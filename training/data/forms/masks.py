"""Masks: pictures in which defects are light on black, in a `masks` folder or beside the images."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from camera.files.reader import sample_bands
from inspection.records import InputError
from training.data.forms.labels import MAX_DEFECTS, UNNAMED_CLASS, Entry, Labels
from training.data.forms.shapes import BAND_PX, Patch
from training.data.forms.tree import Tree, folded, is_lot, part_named
from training.data.problems import Place
from training.data.scenes import Mark
from training.data.unions import Unions

FORM = "masks"
FOLDERS = {"ground_truth", "mask", "masks"}

_MASK_NAME = re.compile(r"(.+)_mask.*", re.IGNORECASE)
_SAME_DEFECT_PX = 9
_LARGEST_LABEL = 32
_MOST_LABELS = 8
"""A mask that is no brighter, or that has no more levels, holds labels and not soft edges."""


def find(tree: Tree) -> set[Path]:
    """The pictures that are masks."""
    pictures, namesakes = tree.pictures(), defaultdict(list)
    for path in pictures:
        namesakes[path.parent, folded(path.stem)].append(path)

    def beside_its_image(path: Path) -> bool:
        if match := _MASK_NAME.fullmatch(path.stem):
            return (path.parent, folded(match[1])) in namesakes
        return path.suffix.lower() == ".png" and len(namesakes[path.parent, folded(path.stem)]) > 1

    return {path for path in pictures if _in_mask_folder(tree, path) or beside_its_image(path)}


def read(labels: Labels, masks: Iterable[Path]) -> None:
    tree = labels.tree
    for mask in sorted(masks):
        with labels.problems.caught(mask, "it is not used"):
            image = tree.image(mask.stem, mask)
            if not image and (match := _MASK_NAME.fullmatch(mask.stem)):
                image = tree.image(match[1], mask)
            if not image:
                labels.orphans.setdefault(tree.part(mask), mask)
                raise InputError(f"it is the mask of no image; name it NAME_mask{mask.suffix}")
            entry = labels.entries.setdefault(image, Entry(image, Place(mask), FORM))
            if entry.form == FORM:
                entry.masks.append((_class_of(tree, mask), mask))
            else:
                labels.problems.add("note", mask, f"{entry.place.file.name} is used in its place")


def defects(path: Path, kind: int, width: int, height: int) -> list[Mark]:
    """One mark for each group of light pixels. The mask is read a band at a time."""

    def bands() -> Iterator[NDArray[Any]]:
        for size, samples in sample_bands(path, BAND_PX):
            if size != (width, height):
                raise InputError(
                    f"it is {size[0]} x {size[1]} px, but its image is {width} x {height}"
                )
            yield samples[..., 0] if samples.shape[2] == 1 else samples.max(axis=2)

    held = list(bands()) if width * height <= BAND_PX else None
    counts = np.zeros(1 << 16, np.int64)
    for band in held or bands():
        levels = band[band > 0]
        counts += np.bincount(levels, minlength=len(counts))
    if not (used := np.flatnonzero(counts)).size:
        if held and _partly_transparent(path):
            raise InputError("it is drawn only in its transparency; draw defects light on black")
        return []
    most, on_black = int(used[-1]), counts.sum() < width * height
    labelled = most <= _LARGEST_LABEL or (len(used) <= _MOST_LABELS and on_black)
    level = 0 if labelled else most // 2
    light, grey = (
        counts[level + 1 :].sum(),
        0 if labelled else counts[most // 8 : most * 7 // 8].sum(),
    )
    if light > 0.9 * width * height:
        raise InputError("it marks nearly all of its image; draw defects light on black")
    if grey > 0.5 * width * height:
        raise InputError("it is mostly grey, like a photograph; draw defects light on black")
    groups = _Groups(width)
    for band in held or bands():
        groups.extend(band > level)
    return groups.marks(kind)


def _partly_transparent(path: Path) -> bool:
    if path.suffix.lower() not in (".png", ".webp"):
        return False
    with Image.open(path) as image:
        return image.has_transparency_data and bool(np.ptp(np.array(image.convert("RGBA"))[..., 3]))


class _Groups:
    """Groups the covered pixels that lie near each other, across bands."""

    def __init__(self, width: int) -> None:
        self._patches: list[Patch] = []
        self._unions = Unions()
        self._rows = 0
        self._last: NDArray[np.int32] = np.zeros((0, width), np.int32)
        """For the rows just above, each covered pixel's patch, counted from 1."""

    def extend(self, band: NDArray[np.bool_]) -> None:
        above, first = len(self._last), len(self._patches)
        covered = np.concatenate((self._last > 0, band))
        top, self._rows = self._rows - above, self._rows + len(band)
        left, _, width, _ = cv2.boundingRect(covered.view(np.uint8))
        last = np.zeros(covered[-_SAME_DEFECT_PX:].shape, np.int32)
        if width:
            window = np.ascontiguousarray(covered[:, left : left + width])
            near = cv2.dilate(window.view(np.uint8), np.ones((_SAME_DEFECT_PX,) * 2, np.uint8))
            count, found = cv2.connectedComponents(near)
            if first + count > MAX_DEFECTS:
                raise InputError(f"it marks more than {MAX_DEFECTS} separate defects")
            own = np.where(window, found + first, 0)
            places = np.flatnonzero(window[above:])
            owners = found[above:].ravel()[places]
            ends = np.cumsum(np.bincount(owners, minlength=count))
            for own_places in np.split(places[np.argsort(owners, kind="stable")], ends)[1:count]:
                y, x = np.divmod(own_places, width)
                self._patches.append(Patch())
                self._patches[-1].add(x + left, y + above + top)
            shared = window[:above]
            before = self._last[:, left : left + width][shared]
            for old, new in set(zip(before.tolist(), own[:above][shared].tolist(), strict=True)):
                self._unions.join(old - 1, new - 1)
            last[:, left : left + width] = own[-_SAME_DEFECT_PX:]
        self._last = last

    def marks(self, kind: int) -> list[Mark]:
        marks = []
        for first, *others in self._unions.groups(len(self._patches)):
            for other in others:
                self._patches[first].absorb(self._patches[other])
            marks.append(self._patches[first].mark(kind))
        return [mark for mark in marks if mark]


def _in_mask_folder(tree: Tree, path: Path) -> bool:
    return bool(FOLDERS.intersection(map(str.lower, tree.folders(path))))


def _class_of(tree: Tree, mask: Path) -> str:
    """The name of its folder, unless that says something else."""
    name = (tree.folders(mask) or ("images",))[-1]
    plain = name.lower() in (*FOLDERS, "images") or part_named(name) or is_lot(name)
    return UNNAMED_CLASS if plain or tree.is_good(mask) else name
