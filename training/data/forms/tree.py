"""The files of a data set, and what their folders' names say."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Literal

from inspection.records import InputError
from training.data.forms.namesakes import Candidate, Namesakes
from training.data.problems import Problems

Part = Literal["train", "val", "test"]

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
MAX_FILES = 2_000_000
MAX_DEPTH = 32

_PICTURE_SUFFIXES = IMAGE_SUFFIXES | {".avif", ".gif", ".heic", ".jfif", ".jp2", ".raw"}
"""The others are taken as images too, so that the reader says what is wrong with them."""
_LITTER = {"__macosx", "desktop.ini", "thumbs.db"}
_PARTS: dict[Part, re.Pattern[str]] = {
    "train": re.compile(r"(train(ing|val)?|训练集?)(set)?\d*"),
    "val": re.compile(r"(val(id(ation)?)?|eval(uation)?|验证集?)(set)?\d*"),
    "test": re.compile(r"(test(ing)?|测试集?)(set)?\d*"),
}
_PART_COMPANION = re.compile(
    r"(ann(otation)?|image|img|instance|label|mask)s?|coco|data(set)?|obj|set|split|voc|yolo"
)
_GOOD = {"defectfree", "free", "good", "nodefect", "normal", "ok", "良品", "合格", "正常"}
_BAD = {"bad", "defect", "defective", "defects", "fail", "ng", "nok", "不良", "不良品", "缺陷"}
_NEGATIONS = {"no", "non", "not", "without"}


class Tree:
    def __init__(self, folder: Path, problems: Problems) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        self.folder, self.problems = folder, problems
        self.files: list[Path] = []
        self._spans: dict[Path, slice] = {}
        """Where each folder's files lie in `files`."""
        self._walk(folder, set(), 0)
        self._images: defaultdict[str, list[Path]] = defaultdict(list)
        self._namesakes: dict[tuple[str, Part | None], Namesakes] = {}

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def pictures(self, under: Path | None = None) -> list[Path]:
        """Images and masks."""
        files = self.files[self._spans[under or self.folder]]
        return [path for path in files if path.suffix.lower() in _PICTURE_SUFFIXES]

    def index(self, images: Iterable[Path]) -> None:
        """Say which pictures are images, for `image` to find."""
        for path in images:
            self._images[folded(path.stem)].append(path)

    def located(self, written: str, base: Path) -> Path | None:
        """The longest end of a path that exists under `base`: it may start on another machine."""
        path = PureWindowsPath(written)
        steps = [folded(step) for step in path.parts if step not in ("..", path.anchor)]
        # `images` alone is not what `valid/images` means.
        last = max(len(steps) - 1 - (steps[-1:] == ["images"]), 0)
        starts = range(max(last - MAX_DEPTH, 0), last + 1)
        ends = ("/".join((*map(folded, base.parts), *steps[start:])) for start in starts)
        return next(filter(None, map(self._by_folded_path.get, ends)), None)

    def folders(self, path: Path) -> tuple[str, ...]:
        """The names between the data's folder and a file."""
        return path.parts[len(self.folder.parts) : -1]

    def part(self, path: Path) -> Part | None:
        return next(filter(None, map(part_named, self.folders(path))), None)

    def is_good(self, path: Path) -> bool:
        """Whether a folder above the image says that it has no defect."""
        return any(says(name) == "good" for name in self.folders(path))

    def is_bad(self, path: Path) -> bool:
        return not self.is_good(path) and any(says(name) == "bad" for name in self.folders(path))

    def image(self, written: str, label: Path, part: Part | None = None) -> Path | None:
        """The image that a label file means by a name, or by a path from any machine.

        Among namesakes it is the one whose folders are most like the label's and the path's.
        """
        path = PureWindowsPath(written)
        stem = folded(path.name)
        if stem not in self._images and path.suffix.lower() in _PICTURE_SUFFIXES:
            stem = folded(path.stem)
        if stem not in self._images:
            return None
        part = part or self.part(label)
        if (stem, part) not in self._namesakes:
            self._namesakes[stem, part] = Namesakes(self._candidates(stem, part))
        hints = map(folded, (*self.folders(label), *path.parts[:-1]))
        best = self._namesakes[stem, part].likeliest(hints, folded(path.name))
        if len(best) > 1:
            names = " or ".join(str(image.relative_to(self.folder)) for image in best)
            raise InputError(f"{written} could be {names}")
        return best[0] if best else None

    def _candidates(self, stem: str, part: Part | None) -> Iterator[Candidate]:
        for image in self._images[stem]:
            if (own_part := part and self.part(image)) in (part, None):
                folders = frozenset(map(folded, self.folders(image)))
                yield Candidate(image, folded(image.name), folders, own_part is not None)

    @cached_property
    def _by_folded_path(self) -> dict[str, Path]:
        """Files, and folders that hold any."""
        folders = (folder for folder, span in self._spans.items() if span.stop > span.start)
        return {"/".join(map(folded, path.parts)): path for path in (*folders, *self.files)}

    def _walk(self, folder: Path, seen: set[Path], depth: int) -> None:
        if depth > MAX_DEPTH or len(self.files) > MAX_FILES:
            raise InputError(
                f"{self.folder} is past the limits of {MAX_FILES} files and {MAX_DEPTH} levels"
            )
        if (real := folder.resolve()) in seen:
            self.problems.add("note", folder, "it links to a folder that is already read")
            return
        seen.add(real)
        first = len(self.files)
        for entry in self._entries(folder):
            if entry.is_dir():
                self._walk(folder / entry.name, seen, depth + 1)
            elif entry.is_file():
                self.files.append(folder / entry.name)
            else:
                self.problems.add("error", folder / entry.name, "it is not a file or a link to one")
        self._spans[folder] = slice(first, len(self.files))

    def _entries(self, folder: Path) -> Iterator[os.DirEntry[str]]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self.problems.add("error", folder, f"the folder cannot be read: {error.strerror}")
            return
        yield from (e for e in entries if e.name[0] != "." and e.name.lower() not in _LITTER)


def folded(name: str) -> str:
    """Windows ignores letter case in names, and macOS decomposes their accents."""
    return unicodedata.normalize("NFC", name).casefold()


def part_named(name: str) -> Part | None:
    """For names such as `valid`, `train2017` and `instances_val`, but not `test_rig`."""
    core = "".join(word for word in _words(name) if not _PART_COMPANION.fullmatch(word))
    return next((part for part, pattern in _PARTS.items() if pattern.fullmatch(core)), None)


def says(name: str) -> Literal["good", "bad"] | None:
    """`no_defect` and `defect_free` say good, `not_ok` says bad, and `ok_ng` says neither."""
    words = ["", *_words(name), ""]
    good = {
        (word in _GOOD) != (before in _NEGATIONS)
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
        if word in _GOOD or (word in _BAD and after != "free")
    }
    return "good" if good == {True} else "bad" if good == {False} else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(name))


def is_lot(name: str) -> bool:
    return bool(re.match(r"(lot|batch)(?![a-z])|批次", folded(name)))
