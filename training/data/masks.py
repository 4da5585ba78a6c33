"""A folder of `images/`, with each defective image's masks in `masks/` as `NAME_mask*`."""

import hashlib
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from camera.files.reader import read_image, read_samples
from inspection.records import InputError
from training.data.augmentation import relit
from training.data.scenes import Mark, Scene

CLASSES = ("defect",)

_log = logging.getLogger(__name__)
_HELD_OUT_EVERY = 5
_LARGEST_TILE_PX = 640
_SAME_DEFECT_PX = 9
_LARGEST_LABEL = 32
"""A mask that is no brighter holds label numbers, not grey levels."""
_BYSTANDERS = (".csv", ".db", ".ini", ".json", ".md", ".txt", ".xml")


class MaskFolder:
    """Learns from the folder's `train/` part if it has one. Every image is held in memory."""

    simulated = False
    classes: tuple[str, ...] = CLASSES

    def __init__(self, folder: Path, bit_depth: int | None = None) -> None:
        self.name = folder.resolve().name
        scenes = list(read_scenes(part_of(folder, "train"), None, bit_depth))
        colour = any(
            np.ptp(scene.pixels, axis=2).any() for scene in scenes if scene.pixels.shape[2] > 1
        )
        self.channels = 3 if colour else 1
        shorter_side = max(min(scene.pixels.shape[:2]) for scene in scenes)
        self.tile_px = min(max(-(-shorter_side // 32) * 32, 64), _LARGEST_TILE_PX)

        # The split goes by content, not by name; copies count once, as the labelled one.
        by_content = {
            hashlib.sha256(s.pixels.tobytes()).digest(): s
            for s in sorted(scenes, key=lambda s: len(s.marks))
        }
        ordered = [_with_channels(by_content[key], self.channels) for key in sorted(by_content)]
        bad, good = [s for s in ordered if s.marks], [s for s in ordered if not s.marks]
        if len(bad) < 2:
            raise InputError(
                f"{folder} has {len(bad)} images with a defect in their masks; training needs at "
                "least 2, one to hold out. The mask of images/NAME.png is masks/NAME_mask.png"
            )
        held = bad[::_HELD_OUT_EVERY], good[::_HELD_OUT_EVERY]
        self._held_out = [s for pair in itertools.zip_longest(*held) for s in pair if s]
        self._learned = [
            s for part in (bad, good) for i, s in enumerate(part) if i % _HELD_OUT_EVERY
        ]
        self._bad = [scene for scene in self._learned if scene.marks]

    def draw(self, width: int, height: int, defects: float, rng: np.random.Generator) -> Scene:
        on_defect = rng.random() < 0.6
        scenes = self._bad if on_defect else self._learned
        scene = scenes[rng.integers(len(scenes))]
        room = np.array(scene.pixels.shape[1::-1]) - (width, height)
        corner = rng.random(2) * room
        if on_defect:
            x, y = scene.marks[rng.integers(len(scene.marks))].core
            pixel = rng.integers(len(x))
            corner = (x[pixel], y[pixel]) - rng.uniform(0.05, 0.95, 2) * (width, height)
        left, top = np.clip(corner, 0, room.clip(min=0)).astype(int).tolist()
        return relit(scene.cut(left, top, width, height), rng)

    def normal(self) -> Iterator[Scene]:
        return iter((*self._learned, *self._held_out))

    def held_out(self) -> Iterator[Scene]:
        return iter(self._held_out)


def part_of(folder: Path, name: str) -> Path:
    """The named part of a folder that is split, else the folder itself."""
    part = folder / name if (folder / name).is_dir() else folder
    for needed in ("images", "masks"):
        if not (part / needed).is_dir():
            raise InputError(f"{part} has no folder named {needed}")
    return part


def read_scenes(
    folder: Path, channels: int | None, bit_depth: int | None = None
) -> Iterator[Scene]:
    """The folder's images by name, with their marks. An image with no mask is good."""
    images = _image_files(folder / "images")
    if not images:
        raise InputError(f"{folder / 'images'} holds no images")
    stems = {path.stem for path in images}
    masks: defaultdict[str, list[Path]] = defaultdict(list)
    for path in _image_files(folder / "masks"):
        stem = path.stem if path.stem in stems else path.stem.rpartition("_mask")[0]
        if stem not in stems:
            raise InputError(f"{path} is the mask of no image; name it NAME_mask{path.suffix}")
        masks[stem].append(path)
    for path in images:
        pixels = _read(read_image, path, channels, bit_depth)
        marks = (mark for mask in masks[path.stem] for mark in _marks(mask, pixels.shape[:2]))
        yield Scene(pixels, tuple(marks))


def _image_files(folder: Path) -> list[Path]:
    """A file of an unknown kind is kept, so that reading it names it."""
    files = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [path for path in files if path.suffix.lower() not in _BYSTANDERS]


def _read(read: Callable[..., NDArray[Any]], path: Path, *options: int | None) -> NDArray[Any]:
    try:
        return read(path, *options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _marks(path: Path, shape: tuple[int, ...]) -> Iterator[Mark]:
    levels = _read(read_samples, path).max(axis=2)
    if levels.shape != shape:
        raise InputError(
            f"{path} is {levels.shape[1]} x {levels.shape[0]} px, but its image is "
            f"{shape[1]} x {shape[0]}"
        )
    covered = levels > (levels.max() // 2 if levels.max() > _LARGEST_LABEL else 0)
    if covered.mean() > 0.9:
        raise InputError(f"{path} marks nearly all of its image; draw defects light on black")
    if not covered.any():
        _log.warning("%s is all black, so its image counts as good", path)
    near = cv2.dilate(covered.view(np.uint8), np.ones((_SAME_DEFECT_PX,) * 2, np.uint8))
    count, labels = cv2.connectedComponents(near)
    y, x = np.nonzero(covered)
    for label in range(1, count):
        own = labels[y, x] == label
        yield Mark(0, x[own], y[own], np.ones(own.sum(), np.float32))


def _with_channels(scene: Scene, channels: int) -> Scene:
    pixels = scene.pixels[..., :channels]
    return Scene(np.broadcast_to(pixels, (*pixels.shape[:2], channels)), scene.marks)
