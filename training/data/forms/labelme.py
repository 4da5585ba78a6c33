"""LabelMe: one JSON file for each image, which may hold the image too."""

import base64
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from camera.files.reader import read_samples
from inspection.geometry import Box
from inspection.records import InputError
from training.data.forms.documents import JsonFile, numbers
from training.data.forms.labels import Entry, Figure, Labels, class_name
from training.data.forms.shapes import Outline, Rectangle, Runs, Shape, ellipse, points
from training.data.problems import Place

FORM = "LabelMe"

_IGNORED_REGION = "__ignore__"


def read(labels: Labels, file: JsonFile) -> None:
    path, values, place = file.path, file.value, Place(file.path)
    names = path.stem, str(values.get("imagePath") or "")
    entry: Entry | None
    if values.get("imageData") and not any(labels.tree.image(name, path) for name in names):
        entry = labels.entries[path] = Entry(path, place, FORM, embedded=True)
        labels.problems.add("note", place, "its image is missing, so the copy inside it is used")
    elif not (entry := labels.entry(FORM, place, *names)):
        return
    shapes = []
    with labels.filling(entry, place):
        if values.get("imageWidth") and values.get("imageHeight"):
            width, height = numbers([values["imageWidth"], values["imageHeight"]], place)
            entry.size_wh = width, height
        shapes = file.records("shapes", "points")
    for place, shape in shapes:
        with labels.filling(entry, place):
            name = class_name(shape.get("label"), place)
            if name == _IGNORED_REGION:
                labels.problems.add("warning", place, f"{name} is no class; the shape is not used")
            else:
                entry.figures.append(Figure(name, _shape(shape, place), place))


@contextmanager
def embedded_image(path: Path) -> Iterator[Path]:
    with _as_file(JsonFile(path).value["imageData"]) as image:
        yield image


@contextmanager
def _as_file(encoded: object) -> Iterator[Path]:
    try:
        data = base64.b64decode(str(encoded))
    except ValueError as error:
        raise InputError("the image inside it is damaged") from error
    with NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield Path(file.name)


def _shape(shape: dict[str, Any], place: Place) -> Shape:
    pairs, kind = shape.get("points"), shape.get("shape_type") or "polygon"
    if not isinstance(pairs, list):
        raise InputError("the shape has no points")
    flat = [value for pair in pairs for value in numbers(pair, place, 2)]
    match kind:
        case "polygon" | "rotation" | "oriented_rectangle":
            return Outline((points(flat, 3),))
        case "rectangle":
            corners = points(flat, 2)
            return Rectangle((*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()))
        case "circle":
            centre, rim = points(flat, 2)[:2]
            radius = math.dist(centre, rim)
            return Outline((ellipse(centre[0], centre[1], radius, radius),))
        case "line" | "linestrip":
            return Outline((points(flat),), filled=False)
        case "point" | "points":
            return Outline(tuple(points(flat)[:, None]), filled=False)
        case "mask":
            with _as_file(shape.get("mask")) as image:
                covered = read_samples(image).any(axis=2)
            left, top = map(int, points(flat).min(axis=0))
            changes = np.flatnonzero(np.diff(covered.ravel(), prepend=False))
            window = Box(left, top, left + covered.shape[1], top + covered.shape[0])
            return Runs(np.diff(changes, prepend=0, append=covered.size), window)
    raise InputError(f"the shape type {kind!r:.40} is unknown")
