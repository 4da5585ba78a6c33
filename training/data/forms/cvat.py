"""CVAT for images 1.1: one XML file for many images."""

import re

import numpy as np

from inspection.geometry import Box
from inspection.records import InputError
from training.data.forms.documents import Node, numbers
from training.data.forms.labels import Figure, Labels, class_name
from training.data.forms.shapes import Outline, Rectangle, Runs, Shape, ellipse, points, turned
from training.data.forms.tree import part_named

FORM = "CVAT"


def read(labels: Labels, root: Node) -> None:
    if root.all("track"):
        raise InputError("it holds video tracks; export it as CVAT for images")
    for label in root.all("meta//labels/label"):
        if label.word("type") != "tag":
            labels.declare(label.word("name"), label.place)
    for image in root.all("image"):
        subset = image.get("subset", "")
        name = f"{subset}/{image.get('name', '')}".lstrip("/")
        if not (entry := labels.entry(FORM, image.place, name, part=part_named(subset))):
            continue
        with labels.filling(entry, image.place):
            if image.get("width") and image.get("height"):
                width, height = _values(image, "width", "height")
                entry.size_wh = width, height
        for node in image.all("*"):
            with labels.filling(entry, node.place):
                name = class_name(node.get("label"), node.place)
                if node.tag == "tag":
                    entry.tags.append(name)
                    labels.problems.add("warning", node.place, f"the tag {name} marks no place")
                else:
                    entry.add(Figure(name, _shape(node), node.place))


def _shape(node: Node) -> Shape:
    (degrees,) = numbers([node.get("rotation", 0)], node.place)
    match node.tag:
        case "box":
            left, top, right, bottom = xyxy = _values(node, "xtl", "ytl", "xbr", "ybr")
            corners = points((left, top, right, top, right, bottom, left, bottom))
            return Outline((turned(corners, degrees),)) if degrees else Rectangle(tuple(xyxy))
        case "ellipse":
            return Outline((turned(ellipse(*_values(node, "cx", "cy", "rx", "ry")), degrees),))
        case "polygon":
            return Outline((points(_list(node, "points"), 3),))
        case "polyline":
            return Outline((points(_list(node, "points")),), filled=False)
        case "points":
            return Outline(tuple(points(_list(node, "points"))[:, None]), filled=False)
        case "mask":
            x, y, width, height = map(int, _values(node, "left", "top", "width", "height"))
            return Runs(np.array(_list(node, "rle"), np.int64), Box(x, y, x + width, y + height))
    raise InputError(f"a {node.tag} cannot mark a defect")


def _values(node: Node, *names: str) -> list[float]:
    return numbers([node.get(name, "") for name in names], node.place)


def _list(node: Node, name: str) -> list[float]:
    return numbers(re.split("[,;]", node.get(name, "")), node.place)
