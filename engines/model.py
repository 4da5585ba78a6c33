"""The model folder."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import ValidationError

from engines.card import ModelCard
from inspection.recipes import Recipe
from inspection.records import InputError, explain
from inspection.rows import Pixels

BUNDLED = Path(__file__).parent / "bundled"
CARD = "card.json"
DETECTOR, SCREEN, OUTLINER = "detector.onnx", "screen.onnx", "outliner.onnx"
KNOWN_TILE = "known-answer.png"
FILES = (DETECTOR, SCREEN, OUTLINER, KNOWN_TILE)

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
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in FILES}


def load_model(folder: Path | None = None) -> Model:
    """The model in a folder, or the bundled one. A damaged folder is an InputError."""
    folder = folder or BUNDLED
    try:
        card = ModelCard.model_validate_json((folder / CARD).read_text("utf-8-sig"))
        hashes = file_hashes(folder)
    except OSError as error:
        raise InputError(f"not a model folder: {error.filename}: {error.strerror}") from error
    except ValidationError as error:
        raise InputError(f"{folder / CARD}: {explain(error)}") from error
    except UnicodeError as error:
        raise InputError(f"{folder / CARD} is not UTF-8 text") from error
    for name, digest in hashes.items():
        if card.sha256.get(name) != digest:
            raise InputError(f"{folder / name} is damaged: its hash is not the one in {CARD}")
    return Model(folder, card)
