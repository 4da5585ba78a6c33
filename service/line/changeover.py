"""The station's recipes, and which of them the line runs."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from camera.writer import Source
from engines.model import Model
from inspection.recipes import Recipe
from inspection.records import InputError
from service.config import Config
from service.recipes import built_in_names
from service.store import recipe_versions
from service.store.database import Database, StoreError
from service.store.recipe_versions import RecipeVersion


class OutdatedError(RuntimeError):
    """Someone else has saved a version since the draft was begun."""


class Setup(NamedTuple):
    """A recipe that is known to suit the model and the camera."""

    number: int
    """0 is the configuration's `recipe`."""
    recipe: Recipe
    source: Source | None


class Changeover:
    """Any thread may change the recipe at any time: a panel keeps the one with which it began."""

    def __init__(self, config: Config, model: Model) -> None:
        """Raises InputError if any recipe cannot be used."""
        self._config, self._model = config, model
        self._lock = threading.Lock()
        self._saving = threading.Lock()
        """Held while the disk is written, which `select` must never wait for."""
        self._database: Database | None = None
        numbered, self.book = config.recipes()
        self._setups = {number: self._setup(number, r) for number, r in numbered.items()}
        self.current = self._setups[0]
        self.changed: Callable[[Setup], None] = lambda _: None

    def keep_versions(self, database: Database) -> None:
        """From now on, what runs is each recipe's last version. Raises InputError."""
        self._database = database
        self.reload()

    def numbers(self, recipe: Recipe) -> tuple[int, ...]:
        """By which a PLC chooses it."""
        return tuple(
            n for n, setup in self._setups.items() if n and setup.recipe.name == recipe.name
        )

    def select(self, number: int | None) -> Setup:
        """None keeps the current recipe. So does an unknown number, which raises InputError."""
        with self._lock:
            if number is not None:
                known = self._config.recipe_numbers
                # 0 is what a PLC's register holds if nobody has written it since a restart.
                if number not in (known or (0,)):
                    numbers = ", ".join(map(str, sorted(known))) or "none"
                    raise InputError(
                        f"there is no recipe number {number}; the station has {numbers}"
                    )
                self._switch(self._setups[number])
            return self.current

    def reload(self) -> None:
        """Read all recipes again. Raises InputError, and keeps all the old ones, if one is bad."""
        assert self._database
        with self._saving:
            numbered, files = self._config.recipes()
            try:
                with self._database.writing() as connection:
                    book = recipe_versions.take_in(connection, files, built_in_names())
                    setups = {n: self._saved(n, r, book[r.name]) for n, r in numbered.items()}
            except StoreError as error:
                raise InputError(f"the recipes' versions cannot be kept: {error}") from error
            self._install(setups, book)

    def check(self, draft: Recipe) -> dict[int, Setup]:
        """The line's setups as they would be with it. Raises InputError if it cannot be saved."""
        if draft.name not in self.book:
            raise InputError(f"there is no recipe {draft.name!r}; a new one starts as a file")
        self._model.check_recipe(draft)
        return {
            number: self._setup(number, draft) if setup.recipe.name == draft.name else setup
            for number, setup in self._setups.items()
        }

    def save(
        self, draft: Recipe, replaces: int, source: recipe_versions.Source, author: str, note: str
    ) -> RecipeVersion:
        """Put a draft in force. Raises InputError, OutdatedError and StoreError."""
        assert self._database
        with self._saving:
            setups = self.check(draft)
            with self._database.writing() as connection:
                last = recipe_versions.in_force(connection, draft.name)
                if last and last.version != replaces:
                    raise OutdatedError(f"version {last.version} is in force, not {replaces}")
                version = recipe_versions.add(connection, draft, source, author, note)
            self._install(setups, self.book | {draft.name: draft})
        return version

    def _install(self, setups: dict[int, Setup], book: dict[str, Recipe]) -> None:
        with self._lock:
            self._setups, self.book = setups, book
            self._switch(setups[self.current.number])

    def _switch(self, setup: Setup) -> None:
        if setup != self.current:
            self.changed(setup)
            self.current = setup

    def _setup(self, number: int, recipe: Recipe) -> Setup:
        self._config.check_line(recipe, self._model)
        return Setup(number, recipe, self._config.source(recipe))

    def _saved(self, number: int, file: Recipe, recipe: Recipe) -> Setup:
        try:
            return self._setup(number, recipe)
        except InputError as error:
            if recipe == file:
                raise
            raise InputError(
                f"{error}; this is a version saved in the console, which a changed recipe file "
                "or a file with a new name replaces"
            ) from error
