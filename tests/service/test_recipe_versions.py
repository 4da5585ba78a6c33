"""Which version of a recipe is in force, across saves, restarts and edits of its file."""

from contextlib import closing

import pytest
from typer.testing import CliRunner

from engines.model import load_model
from inspection.recipes import Recipe
from inspection.records import InputError
from service.checkup import check_station
from service.cli import app
from service.config import Config
from service.line.changeover import Changeover, OutdatedError
from service.recipes import load_recipe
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


def test_any_version_is_exported_as_a_file_that_inspect_takes(start, tmp_path):
    def export(*words):
        return CliRunner().invoke(app, ["recipe", "export", *words, "--data-dir", str(tmp_path)])

    saved, out = save(start(), min_spacing_mm=2), str(tmp_path / "副本.toml")
    assert "no version 3 of 'own'" in str(export("own", "--version", "3", "--out", out).exception)
    assert "version 2" in export("own", "--out", out).stdout
    assert "exists" in str(export("own", "--version", "1", "--out", out).exception)
    assert load_recipe(out).sha256 == saved.sha256


def test_the_doctor_checks_what_a_start_would_run(start, tmp_path):
    def doctor(until):
        return next(check for check in check_station(path) if check.name == until)

    path = tmp_path / "station.conf"
    settings = 'data_dir = "."\nrecipe = "own.toml"\n[camera]\nkind = "simulated"\n'
    path.write_text(settings + "rows = 99\nplate = {left = 0, top = 0, width = 9, height = 9}")
    save(start(), roi={"left": 0, "top": 0, "width": 640, "height": 640})
    assert "own: version 2, saved by A" in doctor("recipes").finding
    assert "outside the camera's frame" in doctor("model").finding
    (tmp_path / "own.toml").write_text("min_spacing_mm = 4")
    assert ("own" in doctor("recipes").finding, doctor("model").state) == (False, "ok")
    (tmp_path / "golden.json").write_text("{")
    assert "golden.json is damaged" in doctor("proof").finding
    for stored, state in (("1", "ok"), ("3", "FAIL")):
        with start.database.writing() as connection:
            connection.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{stored}'")
        assert doctor("recipes").state == state
