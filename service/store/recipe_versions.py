"""Every recipe that has been in force. The last version of a name is the one that runs."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Literal

import tomli_w
from pydantic import Field
from sqlalchemy import ColumnElement, Connection, func, insert, select

from inspection.recipes import Recipe
from inspection.records import Record
from service.store.signatures import dated, stamped
from service.store.tables import recipe_versions as table

Source = Literal["file", "edit", "rollback"]


class RecipeVersion(Record):
    version: int = Field(description="Counts from 1 for each name.")
    sha256: str = Field(description="As in a panel's `provenance`.")
    source: Source
    note: str
    author: str = Field(description="Empty for a file.")
    at: datetime
    recipe: Recipe

    def as_toml(self) -> str:
        """A recipe file with the same hash."""
        return tomli_w.dumps(self.recipe.model_dump(mode="json", exclude_defaults=True))


def history(connection: Connection, name: str, most: int | None = None) -> list[RecipeVersion]:
    """Newest first."""
    return _read(connection, table.c.name == name, most=most)


def numbered(connection: Connection, name: str, version: int) -> RecipeVersion | None:
    return _last(connection, table.c.name == name, table.c.version == version)


def in_force(connection: Connection, name: str) -> RecipeVersion | None:
    return _last(connection, table.c.name == name)


def hashed(connection: Connection, name: str, sha256: str, by_us: int) -> RecipeVersion | None:
    """The version that judged a panel. A rollback repeats a hash, so the time decides."""
    same = table.c.name == name, table.c.sha256 == sha256
    return _last(connection, *same, table.c.at_us <= by_us) or _last(connection, *same)


def add(
    connection: Connection, recipe: Recipe, source: Source, author: str = "", note: str = ""
) -> RecipeVersion:
    last = connection.scalar(select(func.max(table.c.version)).where(table.c.name == recipe.name))
    row = stamped(
        name=recipe.name, version=(last or 0) + 1, source=source, author=author, note=note
    )
    content = {"sha256": recipe.sha256, "recipe": recipe.model_dump_json(exclude_none=True)}
    connection.execute(insert(table), row | content)
    return RecipeVersion(**dated(row, "name"), sha256=recipe.sha256, recipe=recipe)


def take_in(
    connection: Connection, files: Mapping[str, Recipe], built_in: Collection[str]
) -> dict[str, Recipe]:
    """Make a version of each file whose values have changed, and give what is then in force."""
    kept = standing(connection, files, built_in)
    return {
        name: (kept.get(name) or add(connection, file, "file")).recipe
        for name, file in files.items()
    }


def standing(
    connection: Connection, files: Mapping[str, Recipe], built_in: Collection[str]
) -> dict[str, RecipeVersion]:
    """The versions in force that these files would not displace.

    A release that changes a built-in recipe does not displace a version that someone saved.
    """
    kept = {}
    for name, recipe in files.items():
        last = in_force(connection, name)
        from_file = _last(connection, table.c.name == name, table.c.source == "file")
        changed = not from_file or from_file.sha256 != recipe.sha256
        if last and (not changed or (name in built_in and last.source != "file")):
            kept[name] = last
    return kept


def _last(connection: Connection, *terms: ColumnElement[bool]) -> RecipeVersion | None:
    return next(iter(_read(connection, *terms, most=1)), None)


def _read(
    connection: Connection, *terms: ColumnElement[bool], most: int | None
) -> list[RecipeVersion]:
    query = select(table).where(*terms).order_by(table.c.version.desc()).limit(most)
    return [
        RecipeVersion(
            **dated(row, "name", "recipe"), recipe=Recipe.model_validate_json(row["recipe"])
        )
        for row in connection.execute(query).mappings()
    ]
