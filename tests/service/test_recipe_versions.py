"""Which version of a recipe is in force, across saves, restarts and edits of its file."""

from contextlib import closing

import pytest

from engines.model import load_model
from inspection.recipes import Recipe
from inspection.records import InputError
from service.config import Config
from service.line.changeover import Changeover, OutdatedError
from service.store import recipe_versions
from service.store.database import Database, StoreError

FILE = "# Agreed with the customer.\nmin_spacing_mm = 1\n"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "own.toml").write_text(FILE)
    recipes = {"recipe": "own", "recipe_dir": tmp_path, "recipe_numbers": {1: "own", 2: "lgp-17"}}
    config = Config(**recipes, camera={"kind": "simulated"})
    with closing(Database(tmp_path / "panels.sqlite")) as database:

        def started():
            changeover = Changeover(config, load_model())
            changeover.keep_versions(database)
            return changeover

        started.database = database
        yield started


def save(changeover, name="own", replaces=1, **changes):
    draft = Recipe(**dict(changeover.book["own"]) | {"name": name} | changes)
    return changeover.save(draft, replaces, "edit", "A", "why")


def versions(database):
    with database.reading() as connection:
        found = recipe_versions.history(connection, "own")
    return [(each.version, each.source, each.recipe.min_spacing_mm) for each in found]


def test_a_saved_version_runs_at_once_and_after_a_restart_and_the_file_is_untouched(
    start, tmp_path
):
    changeover = start()
    save(changeover, min_spacing_mm=2)
    save(changeover, "lgp-17", min_spacing_mm=3)
    for each in (changeover, start()):
        setups = each.current, each.select(1), each.select(2)
        assert [setup.recipe.min_spacing_mm for setup in setups] == [2, 2, 3]
    assert (tmp_path / "own.toml").read_text() == FILE
    assert versions(start.database) == [(2, "edit", 2), (1, "file", 1)]


def test_a_file_whose_values_change_is_the_next_version(start, tmp_path):
    changeover = start()
    save(changeover, min_spacing_mm=2)
    for text, in_force in (("min_spacing_mm = 1.0 # The same.", 2), ("min_spacing_mm = 4", 4)):
        (tmp_path / "own.toml").write_text(text)
        changeover.reload()
        assert changeover.current.recipe.min_spacing_mm == in_force
    assert versions(start.database) == [(3, "file", 4), (2, "edit", 2), (1, "file", 1)]


def test_a_refused_version_leaves_no_trace(start, tmp_path):
    changeover = start()
    too_wide = {"left": 0, "top": 0, "width": 99_999, "height": 9}
    too_fine = {"point": {"ignore_up_to": {"length_mm": 0.01}}}
    for changes, message in (
        ({"roi": too_wide}, "outside the camera's frame"),
        ({"sizes": too_fine}, "was shown to find them only from"),
        ({"name": "new"}, "a new one starts as a file"),
    ):
        with pytest.raises(InputError, match=message):
            save(changeover, **changes)
    with pytest.raises(OutdatedError, match="version 1 is in force"):
        save(changeover, replaces=2, min_spacing_mm=2)
    (tmp_path / "own.toml").write_text('model = "another"')
    with pytest.raises(InputError, match="is for the model another"):
        changeover.reload()
    with pytest.raises(StoreError, match="only ever added"), start.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM recipe_versions")
    assert changeover.current.recipe.min_spacing_mm == 1
    assert versions(start.database) == [(1, "file", 1)]
