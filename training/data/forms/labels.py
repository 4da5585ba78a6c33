"""What every form's reader makes: for each image, the figures that were drawn on it."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from inspection.records import InputError
from training.data.forms.shapes import Shape
from training.data.forms.tree import Part, Tree
from training.data.problems import LabelError, Place

UNNAMED_CLASS = "defect"
MAX_DEFECTS = 20_000
"""On one image."""
MAX_CLASSES = 10_000
MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Figure:
    name: str
    """Of its class."""
    shape: Shape
    place: Place
    crowd: bool = False
    difficult: bool = False


@dataclass
class Entry:
    image: Path
    place: Place
    """Of its labels."""
    form: str
    figures: list[Figure] = field(default_factory=list)
    masks: list[tuple[str, Path]] = field(default_factory=list)
    """Class and file."""
    tags: list[str] = field(default_factory=list)
    """What is said of the whole image."""
    size_wh: tuple[float, float] | None = None
    """As its labels state it."""
    part: Part | None = None
    embedded: bool = False
    """Whether `image` is a LabelMe file that holds the image."""
    broken: bool = False
    """Its labels cannot be read whole, so it is neither a good image nor a labelled one."""

    def add(self, figure: Figure) -> None:
        if len(self.figures) >= MAX_DEFECTS:
            raise LabelError(f"the image has more than {MAX_DEFECTS} labels", self.place)
        self.figures.append(figure)


class Labels:
    """What the readers have found so far."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.problems = tree, tree.problems
        self.entries: dict[Path, Entry] = {}
        self.declared: dict[str, None] = {}
        """Class names, in the order of the set's own lists."""
        self.parts: dict[Path, Part] = {}
        """Of the images that a list puts in one."""
        self.used: set[Path] = set()
        self.orphans: dict[Part | None, Path] = {}
        """For each part, a label file whose image was not found."""

    def declare(self, name: object, place: Place) -> str:
        self.declared[declared := class_name(name, place)] = None
        return declared

    def entry(self, form: str, place: Place, *names: str, part: Part | None = None) -> Entry | None:
        """Starts the entry of the image that has the first of the names that exists."""
        try:
            found = (self.tree.image(name, place.file, part) for name in names if name)
            if not (image := next(filter(None, found), None)):
                raise InputError(f"its image {names[-1] or names[0]} is missing")
        except InputError as error:
            self.problems.add("error", place, f"{error}; its labels are not used")
            self.orphans.setdefault(part or self.tree.part(place.file), place.file)
            return None
        entry = Entry(image, place, form, part=part)
        if (first := self.entries.setdefault(image, entry)) is entry:
            return entry
        message = f"{image.name} is already labelled in {first.place.file.name}; this is not used"
        self.problems.add("warning", place, message)
        self.assign(image, first.part)
        self.assign(image, part)
        return None

    def assign(self, image: Path, part: Part | None) -> None:
        """An image that is listed both for training and for testing is not learned from."""
        if part and self.parts.setdefault(image, part) != part:
            both = sorted((part, self.parts[image]), key=("val", "test", "train").index)
            self.parts[image] = both[0]
            self.problems.add(
                "warning", image, f"it is listed in {' and '.join(both)}; it counts as {both[0]}"
            )

    @contextmanager
    def filling(self, entry: Entry, place: Place) -> Iterator[None]:
        """Around the reading of one label. If it is wrong, the entry is broken."""
        before, entry.broken = entry.broken, True
        with self.problems.caught(place, f"{entry.image.name} is left out"):
            yield
            entry.broken = before


def class_name(name: object, place: Place) -> str:
    text = " ".join(str(name).replace("\0", " ").split()) if isinstance(name, str | int) else ""
    if not text:
        raise LabelError("the class has no name", place)
    if len(text) > MAX_NAME_CHARACTERS:
        raise LabelError(f"the class name has over {MAX_NAME_CHARACTERS} characters", place)
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise LabelError(f"the class name {text!r:.40} holds a control character", place)
    return unicodedata.normalize("NFC", text)
