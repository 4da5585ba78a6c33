"""LabelMe: one JSON file for each image, which may hold the image too."""

import base64
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from camera.files.reader import sample_bands
from inspection.geometry import Box
from inspection.records import InputError
from training.data.forms.documents import JsonFile, numbers
from training.data.forms.labels import Entry, Figure, Labels, class_name
from training.data.forms.shapes import BAND_PX, Inset, Outline, Rectangle, Shape, ellipse, points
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
                entry.add(Figure(name, _shape(shape, place), place))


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
            with _as_file(encoded := shape.get("mask")) as image:
                (width, height), _ = next(sample_bands(image, 1))
            left, top = map(int, points(flat).min(axis=0))
            return Inset(partial(_light, encoded), Box(left, top, left + width, top + height))
    raise InputError(f"the shape type {kind!r:.40} is unknown")


def _light(encoded: object) -> Iterator[NDArray[np.bool_]]:
    with _as_file(encoded) as image:
        for _, samples in sample_bands(image, BAND_PX):
            yield np.asarray(samples.any(axis=2))
