"""One image of a data set with its marks, decoded once."""

import hashlib
import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.files.reader import FileRows
from inspection.geometry import Box
from inspection.records import InputError
from inspection.rows import Pixels
from training.data.forms import labelme, masks
from training.data.forms.labels import UNNAMED_CLASS, Entry, Labels
from training.data.forms.shapes import BAND_PX, Runs, extent, marked, work_px
from training.data.forms.tree import Part, is_lot, says
from training.data.pixel_store import PixelStore, Spooled
from training.data.problems import LabelError, Place, shown
from training.data.scenes import Mark, Scene, cut_marks

THUMBNAIL_PX = 48

_COLOUR_LEVELS = 6
"""Channels that differ by no more hold only the noise of compression."""
_OVERHANG_PX = 2
_MOST_DRAWN, _MOST_KEPT, _MOST_KEPT_PX = 1000, 8, 1 << 25
"""A few numbers can stand for millions of pixels. The first two are multiples of the image."""


class Picture:
    """An image's pixels, and what tells it from others. With no store, only the latter."""

    def __init__(self, rows: FileRows, store: PixelStore | None) -> None:
        self.width, self.height, self.colour = rows.width, rows.height, False
        self._store, self._hash, self._columns = store, hashlib.sha256(), list[Pixels]()
        self._converting = threading.Lock()
        bands = self._seen(rows)
        first = next(bands)
        whole = len(first) == self.height
        self._kept: dict[int, Pixels | Spooled] = {}
        if store:
            # A band that is grey says nothing of the next one.
            channels = 1 if whole and not self.colour else first.shape[2]
            kept = (_grey(b) if channels == 1 else b for b in itertools.chain([first], bands))
            self._kept[channels] = store.keep(kept, (self.height, self.width, channels))
        for _ in bands:
            pass
        self._hash.update(repr((self.width, self.height)).encode())
        self.digest = self._hash.digest()
        narrow, size = np.concatenate(self._columns), (THUMBNAIL_PX, THUMBNAIL_PX)
        self.thumbnail: NDArray[np.uint8] = np.asarray(_shrunk(narrow, size))
        self._columns.clear()

    def pixels(self, channels: int) -> Pixels:
        if channels == 1 and 1 not in self._kept:
            with self._converting:
                if self._store and 1 not in self._kept:
                    rows = max(BAND_PX // self.width, 1)
                    tops = range(0, self.height, rows)
                    bands = (_grey(self.pixels(3)[top : top + rows]) for top in tops)
                    self._kept[1] = self._store.keep(bands, (self.height, self.width, 1))
        kept = self._kept[channels if channels in self._kept else 1]
        pixels = kept.pixels() if isinstance(kept, Spooled) else kept
        if pixels.shape[2] == channels:
            return pixels
        return np.broadcast_to(pixels, (self.height, self.width, channels))

    def _seen(self, rows: FileRows) -> Iterator[Pixels]:
        step = max(BAND_PX // self.width, 1)
        for top in range(0, self.height, step):
            rows.release(top)
            band = rows.read(top, min(top + step, self.height))
            grey = np.ascontiguousarray(_grey(band))
            if band.shape[2] == 3 and not self.colour:
                difference = cv2.norm(band, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), cv2.NORM_INF)
                self.colour = difference > _COLOUR_LEVELS
            self._hash.update(np.ascontiguousarray(band).data if self.colour else grey.data)
            self._columns.append(_shrunk(grey, (THUMBNAIL_PX, len(grey))))
            yield band


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    """Its path in the data's folder."""
    width: int
    height: int
    marks: tuple[Mark, ...]
    picture: Picture = field(repr=False)
    part: Part | None = None
    lot: str | None = None
    corner_xy: tuple[int, int] = (0, 0)
    """Where it starts in its picture, if it is a block of one."""

    def scene(self, channels: int) -> Scene:
        """Its pixels are read-only."""
        left, top = self.corner_xy
        pixels = self.picture.pixels(channels)[top : top + self.height, left : left + self.width]
        return Scene(pixels, self.marks, self.name)

    def block(self, box: Box) -> "Sample":
        return replace(
            self,
            name=f"{self.name} at {box.left},{box.top}",
            width=box.width,
            height=box.height,
            marks=cut_marks(self.marks, box.left, box.top, box.width, box.height),
            corner_xy=(box.left, box.top),
        )


@dataclass(frozen=True)
class SampleReader:
    labels: Labels
    kinds: dict[str, int]
    bit_depth: int | None

    def read(self, entry: Entry, store: PixelStore | None) -> Sample | None:
        """None when the image has to be left out. The problems then say why."""
        tree = self.labels.tree
        with self.labels.problems.caught(entry.image, f"{entry.image.name} is left out"):
            with ExitStack() as stack:
                path = entry.image
                if entry.embedded:
                    path = stack.enter_context(labelme.embedded_image(path))
                picture = Picture(stack.enter_context(FileRows(path, None, self.bit_depth)), store)
            size = picture.width, picture.height
            if entry.size_wh not in (None, size):
                raise LabelError(_other_size(entry, *size), entry.place)
            marks = (*self._drawn(entry, *size), *self._masked(entry, *size))
            if not marks and (reason := self._doubt(entry)):
                self.labels.problems.add("warning", entry.place, f"{reason}; it is left out")
                return None
            name = shown(entry.image.relative_to(tree.folder))
            lot = next(filter(is_lot, tree.folders(entry.image)), None)
            return Sample(name, *size, marks, picture, entry.part, lot)
        return None

    def _doubt(self, entry: Entry) -> str | None:
        """Why an image with no marks is not known to be good."""
        if entry.figures:
            return f"{entry.image.name} has labels, but none that can be used"
        for tag in entry.tags:
            if says(tag) == "bad" or (tag in self.kinds and says(tag) != "good"):
                return f"{entry.image.name} is tagged {tag}, but no defect is marked"
        classes = {name for name, _ in entry.masks} - {UNNAMED_CLASS}
        if classes or self.labels.tree.is_bad(entry.image):
            return f"the folder of {entry.image.name} names a defect, but none is marked"
        return None

    def _drawn(self, entry: Entry, width: int, height: int) -> Iterator[Mark]:
        report, seen = self.labels.problems.add, set()
        image, drawn_px, kept_px = Box(0, 0, width, height), 0, 0
        for figure in entry.figures:
            shape, place = figure.shape, figure.place
            box = extent(shape, width, height)
            drawn_px += work_px(shape, box, image)
            if drawn_px > _MOST_DRAWN * image.area or kept_px > min(
                _MOST_KEPT * image.area, _MOST_KEPT_PX
            ):
                raise LabelError("its shapes cover the image too many times over", entry.place)
            try:
                if isinstance(shape, Runs) and shape.by_column and box[2:] != (width, height):
                    raise InputError(f"its run lengths are for {box.width} x {box.height} px")
                mark = marked(shape, self.kinds[figure.name], width, height)
            except InputError as error:
                raise LabelError(str(error), place) from error
            if mark is None:
                why = "covers no pixel of the image" if box.area else "has no size"
                report("warning", place, f"this {figure.name} {why}, so it is not used")
                continue
            if (key := (mark.kind, mark.box_xyxy, len(mark.x), int(mark.x.sum()))) in seen:
                report("warning", place, f"this {figure.name} repeats another; it counts once")
                continue
            seen.add(key)
            kept_px += len(mark.x)
            if not image.grown(_OVERHANG_PX).holds(box):
                report("warning", place, f"this {figure.name} is cut off at the image's edge")
            yield replace(mark, rated=False) if figure.crowd else mark

    def _masked(self, entry: Entry, width: int, height: int) -> Iterable[Mark]:
        for name, path in entry.masks:
            try:
                marks = masks.defects(path, self.kinds.get(name, 0), width, height)
            except InputError as error:
                raise LabelError(str(error), Place(path)) from error
            good = self.labels.tree.is_good(entry.image)
            if marks and name not in self.kinds:
                raise LabelError("it marks a defect in a folder of good images", Place(path))
            if not marks and not good and name == UNNAMED_CLASS:
                self.labels.problems.add("note", path, "it is all black, so it marks no defect")
            yield from marks


def _other_size(entry: Entry, width: int, height: int) -> str:
    across, down = entry.size_wh or (0, 0)
    cause = "turned" if (down, across) == (width, height) else "resized"
    return (
        f"the labels are for {across:g} x {down:g} px, but the image is {width} x {height}, "
        f"as if it was {cause} after labelling"
    )


def _grey(pixels: Pixels) -> Pixels:
    if pixels.shape[2] == 1:
        return pixels
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)[..., None]


def _shrunk(grey: Pixels, size_wh: tuple[int, int]) -> Pixels:
    return np.asarray(cv2.resize(grey, size_wh, interpolation=cv2.INTER_AREA), np.uint8)
