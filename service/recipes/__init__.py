"""The built-in recipes, and finding a recipe by its name or file."""

import os
from pathlib import Path

from inspection.recipes import Recipe
from inspection.records import InputError
from service.toml_files import load_toml

DEFAULT = "whole-image"

_BUILT_IN = Path(__file__).parent


def load_recipe(name_or_file: str) -> Recipe:
    """A built-in recipe, or the one in a file."""
    built_in = _files(_BUILT_IN)
    path = built_in.get(name_or_file, Path(name_or_file))
    if not os.path.lexists(path):
        raise InputError(
            f"there is no recipe {name_or_file!r}: give a TOML file or one of {', '.join(built_in)}"
            "; for one saved in the console, first run `aoi recipe export NAME --out FILE.toml`"
        )
    return _load(path)


def built_in_names() -> set[str]:
    return set(_files(_BUILT_IN))


def recipe_book(folder: Path | None) -> dict[str, Recipe]:
    """The built-in recipes and those in a folder, by name."""
    if folder and not folder.is_dir():
        raise InputError(f"the recipe folder {folder} does not exist")
    book: dict[str, Recipe] = {}
    for path in (*_files(_BUILT_IN).values(), *(_files(folder).values() if folder else ())):
        recipe = _load(path)
        if book.setdefault(recipe.name, recipe) is not recipe:
            raise InputError(f"{path}: another recipe is already named {recipe.name!r}")
    return book


def _files(folder: Path) -> dict[str, Path]:
    """macOS leaves a `._` file beside each that it copies to a stick."""
    paths = (path for path in sorted(folder.iterdir()) if not path.name.startswith("._"))
    return {path.stem: path for path in paths if path.suffix.lower() == ".toml"}


def _load(path: Path) -> Recipe:
    return load_toml(path, Recipe, name=path.stem)
