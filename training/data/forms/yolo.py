"""YOLO: one text file for each image, with a class number and a box or polygon on each line."""

from pathlib import Path
from typing import Any

from inspection.records import InputError
from training.data.forms.documents import numbers, read_lines, read_yaml
from training.data.forms.labels import MAX_CLASSES, MAX_DEFECTS, Figure, Labels
from training.data.forms.shapes import Outline, Rectangle, Shape, points
from training.data.forms.tree import Part, part_named
from training.data.forms.voc import read_list
from training.data.problems import LabelError, Place

FORM = "YOLO"

_NAME_LISTS = ("classes.txt", "classes.names", "obj.names", "_darknet.labels")
_LARGEST_SHARE = 2

Names = dict[int, str]


def read(labels: Labels) -> None:
    tree = labels.tree
    lists = _class_lists(labels)
    for file in tree.with_suffix(".txt"):
        if file in labels.used:
            continue
        with labels.problems.caught(file, "it is not used"):
            in_labels = "labels" in map(str.lower, tree.folders(file))
            if tree.image(file.stem, file) or (in_labels and not part_named(file.stem)):
                nearest = next((lists[up] for up in file.parents if up in lists), None)
                _read_labels(labels, file, nearest or next(iter(lists.values()), None))
            elif part_named(file.stem) and file.stem.lower() != "trainval":
                read_list(labels, file)


def _read_labels(labels: Labels, file: Path, names: Names | None) -> None:
    labels.used.add(file)
    if not (entry := labels.entry(FORM, Place(file), file.stem)):
        return
    if names is None:
        message = "no data.yaml or classes.txt names the classes, so their numbers do"
        labels.problems.add("warning", labels.tree.folder, message)
    with labels.filling(entry, entry.place):
        lines = read_lines(file, MAX_DEFECTS)
    for place, line in [] if entry.broken else lines:
        with labels.filling(entry, place):
            number, *values = numbers(line.partition("#")[0].split(), place)
            entry.add(Figure(_name(number, names), _shape(values), place))


def _name(number: float, names: Names | None) -> str:
    if not number.is_integer() or not 0 <= number < MAX_CLASSES:
        raise InputError(f"{number:g} is not a class number")
    if names is not None and number not in names:
        raise InputError(f"class {number:g} is not in the list of {len(names)}, which starts at 0")
    return names[int(number)] if names else f"class {number:g}"


def _shape(values: list[float]) -> Shape:
    if len(values) != 4 and (len(values) < 6 or len(values) % 2):
        raise InputError(f"expected a class and a box or polygon, not {len(values) + 1} numbers")
    if (most := max(map(abs, values))) > _LARGEST_SHARE:
        raise InputError(f"{most:g} is not a share of the image's size, from 0 to 1")
    if len(values) > 4:
        return Outline((points(values),), relative=True)
    x, y, width, height = values
    return Rectangle((x - width / 2, y - height / 2, x + width / 2, y + height / 2), relative=True)


def _class_lists(labels: Labels) -> dict[Path, Names]:
    """By folder. A folder that is one part of a set shares the list beside it."""
    tree, lists = labels.tree, dict[Path, Names]()
    beside = sorted(tree.folder.parent.iterdir()) if part_named(tree.folder.name) else []
    files = [*tree.files, *beside]
    for file in (f for f in files if f.suffix.lower() in (".yaml", ".yml")):
        with labels.problems.caught(file, "it is not used"):
            settings = read_yaml(file)
            if isinstance(settings, dict) and "names" in settings:
                labels.used.add(file)
                lists.setdefault(file.parent, _yaml_names(labels, file, settings))
                if file not in beside:
                    _read_parts(labels, file, settings)
    for file in (f for f in files if f.name.lower() in _NAME_LISTS):
        labels.used.add(file)
        with labels.problems.caught(file, "it is not used"):
            lines = read_lines(file, MAX_CLASSES, comment="# ")
            if unclear := next((place for place, name in lines if name[0] == "#"), None):
                raise LabelError("it could be a class or a comment; remove the #", unclear)
            names = {i: labels.declare(name, place) for i, (place, name) in enumerate(lines)}
            if lists.setdefault(file.parent, names) != names:
                labels.problems.add("warning", file, "it differs from the YAML file, which is used")
    return lists


def _yaml_names(labels: Labels, file: Path, settings: dict[str, Any]) -> Names:
    listed, place = settings["names"], Place(file)
    if isinstance(listed, list):
        listed = dict(enumerate(listed))
    if not isinstance(listed, dict):
        raise InputError("`names` is not a list of classes")
    numbered = zip(map(int, numbers(list(listed), place)), listed.values(), strict=True)
    names = {n: labels.declare(name, place) for n, name in sorted(numbered, key=lambda p: p[0])}
    if settings.get("nc", str(len(names))) != str(len(names)):
        labels.problems.add("warning", file, f"`nc` is not {len(names)}, the count of `names`")
    return names


def _read_parts(labels: Labels, file: Path, settings: dict[str, Any]) -> None:
    found: dict[tuple[Path, Part], None] = {}
    for key, value in settings.items():
        if not (part := part_named(key)):
            continue
        for written in value if isinstance(value, list) else [value]:
            if not written or not isinstance(written, str):
                continue
            if path := labels.tree.located(written, file.parent):
                found[path, part] = None
            else:
                labels.problems.add("warning", file, f"`{key}` is {written}, which does not exist")
    for path, part in found:
        if path.is_file():
            read_list(labels, path, part)
        else:
            for image in labels.tree.pictures(path):
                labels.assign(image, part)
