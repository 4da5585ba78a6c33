"""The station's recipes, and which of them the line runs."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from camera.writer import Source
from engines.model import Model
from inspection.recipes import Recipe
from inspection.records import InputError
from service.config import Config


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
        self._setups, self.book = self._read()
        self.current = self._setups[0]
        self.changed: Callable[[Setup], None] = lambda _: None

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
        setups, book = self._read()
        with self._lock:
            self._setups, self.book = setups, book
            self._switch(setups[self.current.number])

    def _switch(self, setup: Setup) -> None:
        if setup != self.current:
            self.changed(setup)
            self.current = setup

    def _read(self) -> tuple[dict[int, Setup], dict[str, Recipe]]:
        numbered, book = self._config.recipes()
        for recipe in numbered.values():
            self._config.check_line(recipe, self._model)
        return {n: Setup(n, r, self._config.source(r)) for n, r in numbered.items()}, book
