"""The model folder."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BufferedReader
from pathlib import Path

import numpy as np
from PIL import Image

from engines.card import ModelCard
from inspection.parsing import parse_json
from inspection.recipes import Recipe
from inspection.records import InputError
from inspection.rows import Pixels

BUNDLED = Path(__file__).parent / "bundled"
CARD = "card.json"
DETECTOR, SCREEN, OUTLINER = "detector.onnx", "screen.onnx", "outliner.onnx"
KNOWN_TILE = "known-answer.png"
FILES = (DETECTOR, SCREEN, OUTLINER, KNOWN_TILE)
MAX_CARD_BYTES = 4 << 20
MAX_FILE_BYTES = 1 << 31
"""As much as ONNX can hold in one file."""

_CARD_VALUES = 200_000
_HASH_DIGITS = 12


@dataclass(frozen=True)
class Model:
    folder: Path
    card: ModelCard

    @cached_property
    def sha256(self) -> str:
        """Of the card's values, which include the hashes of the networks."""
        return hashlib.sha256(self.card.model_dump_json(exclude_none=True).encode()).hexdigest()

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(kind.name for kind in self.card.classes)

    @cached_property
    def outlined_kinds(self) -> frozenset[str]:
        return frozenset(kind.name for kind in self.card.classes if kind.outlined)

    def known_tile(self) -> Pixels:
        with Image.open(self.folder / KNOWN_TILE) as image:
            return np.atleast_3d(np.asarray(image))

    def check_recipe(self, recipe: Recipe) -> None:
        """Refuse a recipe that promises what this model cannot do."""
        recipe.check_limits()
        named = recipe.model
        if named not in (None, self.card.name) and not (
            named and len(named) >= _HASH_DIGITS and self.sha256.startswith(named)
        ):
            raise InputError(
                f"recipe {recipe.name} is for the model {named}, "
                f"not for {self.card.name} ({self.sha256[:_HASH_DIGITS]})"
            )
        if recipe.overlap_px > self.card.tile_px // 2:
            raise InputError(
                f"recipe {recipe.name}: overlap_px must be at most half of the model's "
                f"{self.card.tile_px} px tile, not {recipe.overlap_px}"
            )
        classes = {kind.name: kind for kind in self.card.classes}
        mm_per_px = max(recipe.mm_per_px.across, recipe.mm_per_px.along)
        for limits in (recipe, *recipe.zones):
            for name, table in limits.sizes.items():
                where = f"recipe {recipe.name}: sizes.{name}"
                if name not in classes:
                    raise InputError(f"{where}: the model's classes are {', '.join(classes)}")
                kind, ignored = classes[name], table.ignore_up_to
                for side, counted_from_mm, smallest_px in (
                    ("length_mm", ignored.length_mm, kind.smallest_length_px),
                    ("width_mm", ignored.width_mm, kind.smallest_width_px),
                ):
                    if smallest_px is None:
                        raise InputError(f"{where}: the model finds no size of {name} dependably")
                    smallest_mm = round(smallest_px * mm_per_px, 4)
                    if counted_from_mm is not None and counted_from_mm < smallest_mm:
                        raise InputError(
                            f"{where} counts defects from {side} = {counted_from_mm:g}, but the "
                            f"model was shown to find them only from {smallest_mm:g} mm "
                            f"({smallest_px:g} px)"
                        )


def file_hashes(folder: Path) -> dict[str, str]:
    hashes = {}
    for name in FILES:
        with _opened(folder / name, MAX_FILE_BYTES) as file:
            hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def load_model(folder: Path | None = None) -> Model:
    """The model in a folder, or the bundled one. A damaged folder is an InputError."""
    folder = folder or BUNDLED
    card = _read_card(folder / CARD)
    for name, digest in file_hashes(folder).items():
        if card.sha256.get(name) != digest:
            raise InputError(f"{folder / name} is damaged: its hash is not the one in {CARD}")
    _check_tile(folder / KNOWN_TILE, card)
    return Model(folder, card)


def _read_card(path: Path) -> ModelCard:
    with _opened(path, MAX_CARD_BYTES) as file:
        content = file.read()
    try:
        return parse_json(content.decode(json.detect_encoding(content)), ModelCard, _CARD_VALUES)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _check_tile(path: Path, card: ModelCard) -> None:
    """The hashes cover all but the card itself, and a wrong `tile_px` would cost gigabytes."""
    try:
        with Image.open(path, formats=["PNG"]) as image:
            stated = (card.tile_px, card.tile_px), "L" if card.channels == 1 else "RGB"
            if (image.size, image.mode) == stated:
                image.load()
                return
    except Exception as error:  # Pillow answers damage with any exception at all.
        raise InputError(f"{path} is damaged: {error}") from error
    raise InputError(f"{path} does not have the tile_px and channels that {CARD} states")


@contextmanager
def _opened(path: Path, max_bytes: int) -> Iterator[BufferedReader]:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes >> 20} MiB")
        if not path.is_file():
            raise InputError(f"{path} is not a regular file")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"not a model folder: {path}: {error.strerror}") from error
