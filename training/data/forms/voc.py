"""Pascal VOC: one XML file for each image. Pixels count from 1, and a box includes its last."""

from pathlib import Path

from training.data.forms.documents import MAX_ITEMS, Node, numbers, read_lines
from training.data.forms.labels import Entry, Figure, Labels, class_name
from training.data.forms.shapes import Rectangle
from training.data.forms.tree import part_named
from training.data.problems import Place

FORM = "Pascal VOC"


def read(labels: Labels, root: Node) -> None:
    file = root.place.file
    # Renaming a pair of files leaves the old name inside the XML.
    if not (entry := labels.entry(FORM, Place(file), file.stem, root.word("filename"))):
        return
    with labels.filling(entry, root.place):
        size = [root.word(f"size/{side}") or "0" for side in ("width", "height")]
        width, height = numbers(size, root.place)
        entry.size_wh = (width, height) if width and height else None
    for node in root.all("object"):
        with labels.filling(entry, node.place):
            _add(entry, node)


def read_image_sets(labels: Labels) -> None:
    """`ImageSets/Main/val.txt` and the like. `trainval` adds nothing to the others."""
    for file in labels.tree.with_suffix(".txt"):
        if "imagesets" in map(str.lower, labels.tree.folders(file)):
            labels.used.add(file)
            if file.stem.lower() != "trainval" and part_named(file.stem):
                read_list(labels, file)


def read_list(labels: Labels, file: Path, part_name: str | None = None) -> None:
    """A file that names the images of one part, one on each line."""
    labels.used.add(file)
    for place, name in read_lines(file, MAX_ITEMS):
        with labels.problems.caught(place, "the line is not used"):
            if image := labels.tree.image(name, file):
                labels.assign(image, part_named(part_name or file.stem))
            else:
                labels.problems.add("warning", place, f"the image {name} is missing")


def _add(entry: Entry, node: Node) -> None:
    edges = [node.word(f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax")]
    x0, y0, x1, y1 = numbers(edges, node.place)
    box = Rectangle((min(x0, x1) - 1, min(y0, y1) - 1, max(x0, x1), max(y0, y1)))
    name, difficult = class_name(node.word("name"), node.place), node.word("difficult") == "1"
    entry.add(Figure(name, box, node.place, difficult=difficult))
