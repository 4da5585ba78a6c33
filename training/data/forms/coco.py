"""COCO: one JSON file for many images, with boxes, polygons or run lengths."""

from typing import Any

import numpy as np

from inspection.geometry import Box
from inspection.records import InputError
from training.data.forms.documents import JsonFile, numbers
from training.data.forms.labels import Entry, Figure, Labels
from training.data.forms.shapes import Outline, Rectangle, Runs, Shape, points
from training.data.forms.tree import part_named
from training.data.problems import Place

FORM = "COCO"


def read(labels: Labels, file: JsonFile) -> None:
    annotations = file.records("annotations", "image_id")
    names = _classes(labels, file, {str(a.get("category_id")) for _, a in annotations})
    part = labels.tree.part(file.path) or part_named(file.path.stem)
    entries: dict[str, Entry | None] = {}
    for place, image in file.records("images", "file_name"):
        entry = labels.entry(FORM, place, str(image.get("file_name")), part=part)
        if (other := entries.setdefault(key := str(image.get("id")), entry)) is not entry:
            for sharing in filter(None, (entry, other)):
                with labels.filling(sharing, place):
                    raise InputError(f"two images have the id {key}")
        elif entry and image.get("width") and image.get("height"):
            with labels.filling(entry, place):
                width, height = numbers([image["width"], image["height"]], place)
                entry.size_wh = width, height
    for place, annotation in annotations:
        if (key := str(annotation.get("image_id"))) not in entries:
            labels.problems.add("error", place, f"no image has the id {key}; its label is not used")
        elif entry := entries[key]:
            with labels.filling(entry, place):
                if (category := str(annotation.get("category_id"))) not in names:
                    raise InputError(f"no category has the id {category}")
                crowd = annotation.get("iscrowd") in (1, "1")
                shape = _shape(annotation, place)
                entry.add(Figure(names[category], shape, place, crowd))


def _classes(labels: Labels, file: JsonFile, used: set[str]) -> dict[str, str]:
    """Roboflow lists the parent of all classes as one more."""
    categories = file.records("categories", "name")
    parents = {
        str(c.get("supercategory"))
        for _, c in categories
        if c.get("supercategory") != c.get("name")
    }
    return {
        str(category.get("id")): labels.declare(category.get("name"), place)
        for place, category in categories
        if str(category.get("id")) in used or str(category.get("name")) not in parents
    }


def _shape(annotation: dict[str, Any], place: Place) -> Shape:
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        height, width = map(int, numbers(outline.get("size"), place, 2))
        counts = outline.get("counts")
        lengths = numbers(_unpacked(counts) if isinstance(counts, str) else counts, place)
        return Runs(np.array(lengths, np.int64), Box(0, 0, width, height), by_column=True)
    if isinstance(outline, list) and any(outline):
        rings = outline if isinstance(outline[0], list) else [outline]
        paths = tuple(points(numbers(ring, place)) for ring in rings if ring)
        if any(len(path) > 2 for path in paths):
            return Outline(paths)
    x, y, across, down = numbers(annotation.get("bbox"), place, 4)
    return Rectangle((x, y, x + across, y + down))


def _unpacked(text: str) -> list[int]:
    """Signed numbers in 5-bit pieces, low first. From the fourth, each adds to the last but one.

    pycocotools would decode them only into a whole frame of pixels.
    """
    lengths: list[int] = []
    value = shift = 0
    for character in text:
        piece = ord(character) - 48
        value, shift = value | (piece & 31) << shift, shift + 5
        if not 0 <= piece < 64 or shift > 40:
            raise InputError("its run lengths are damaged")
        if not piece & 32:
            value -= (1 << shift) if piece & 16 else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths
