"""Whatever a settings file holds, it is used or refused with an InputError."""

import json
import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from benchmarks.bad_files import FOLDERS, RECIPES, TOML
from camera.flat_field import Corrector, load_flat_field
from engines.model import BUNDLED, CARD, load_model
from inspection.geometry import Box
from inspection.records import InputError
from inspection.results import Coverage, Verdict
from inspection.rules import judge
from service.config import load_config
from service.proof.golden import Golden
from service.proof.plates import Check, GoldenPlate, Known
from service.recipes import load_recipe, recipe_book
from tests.fuzzing import damaged_text, rounds
from tests.service.sample_panels import record

ROOT = Path(__file__).parents[2]
MODEL = load_model()
DEFECTS = record(kinds=["point", "point", "line"]).defects


def examples(page):
    return re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def fuzz(path, text, use, count):
    path.write_text(text)
    use()
    for rng in rounds(count, text):
        path.write_bytes(damaged_text(text, rng))
        with suppress(InputError):
            use()


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_past_a_limit_is_refused(tmp_path, name):
    write, refusal = RECIPES[name]
    write(path := tmp_path / "r.toml")
    with pytest.raises(InputError, match=refusal):
        MODEL.check_recipe(load_recipe(str(path)))
    if name in TOML:
        with pytest.raises(InputError, match=refusal):
            load_config(path)


def test_dots_in_strings_comments_and_numbers_are_no_nesting(tmp_path):
    dots = "a." * 40
    areas = ",".join(f"{{name = '{dots}', box_mm = [0.1, 0.1, 0.5, 0.5]}}" for _ in range(40))
    (tmp_path / "r.toml").write_text(f'# {dots}\nname = """\n{dots}"""\nignored = [{areas}]')
    (tmp_path / "._r.toml").write_bytes(b"\0\5\26\7\xff")
    assert len(recipe_book(tmp_path)[dots].ignored) == 40


@pytest.mark.parametrize("name", FOLDERS)
def test_a_damaged_model_folder_is_refused(tmp_path, name):
    damage, refusal = FOLDERS[name]
    damage(folder := shutil.copytree(BUNDLED, tmp_path / "model"))
    with pytest.raises(InputError, match=refusal):
        load_model(folder)
    shutil.rmtree(folder)


@pytest.mark.parametrize("roi", [True, False])
def test_a_fuzzed_recipe_that_is_accepted_can_judge(tmp_path, roi):
    def use():
        MODEL.check_recipe(recipe := load_recipe(str(tmp_path / "r.toml")))
        assert type(recipe).model_validate_json(recipe.model_dump_json()).sha256 == recipe.sha256
        unproven = Coverage(region_xyxy=Box(0, 0, 13548, 18064))
        assert judge(DEFECTS, (), (), unproven, recipe, MODEL.card.thresholds).verdict != Verdict.OK

    text = examples("recipes.md")[0]
    fuzz(tmp_path / "r.toml", text if roi else re.sub("roi = .*", "", text), use, 100)


@pytest.mark.parametrize("page", ["service.md", "plc.md", "mqtt.md", "paths", "camera"])
def test_a_fuzzed_configuration(tmp_path, page):
    def use():
        config = load_config(tmp_path / "s.toml")
        assert config.ring_height > 0
        assert config.shifts.zone
        assert config.recipes()[0][0].name

    written = {
        "paths": 'data_dir = "data"\nmodel = "m"\nrecipe = "lgp-17"\nport = 1\nbudget_s = 12\n',
        "camera": 'recipe = "lgp-17"\n[camera]\nkind = "genicam"\ncti = "a.cti"\ncolumns = 16384\n'
        f'rows = 25000\nframing = "edge"\n{examples("cameras.md")[0]}',
    }
    text = written.get(page) or "\n".join(examples(page))
    fuzz(tmp_path / "s.toml", text, use, 50)


def test_a_fuzzed_card(tmp_path, monkeypatch):
    def use():
        model = load_model(tmp_path)
        assert len(model.sha256) == 64
        assert model.card.proven in (True, False)
        model.check_recipe(graded)

    graded = load_recipe("lgp-17-graded")
    shutil.copy(BUNDLED / "known-answer.png", tmp_path)
    monkeypatch.setattr("engines.model.file_hashes", lambda _: MODEL.card.sha256)
    fuzz(tmp_path / CARD, MODEL.card.model_dump_json(exclude={"int8_ranges"}), use, 100)


def test_a_fuzzed_flat_field(tmp_path):
    text, path = json.dumps({"dark": [0, 3, 9], "gain": [1, 0.5, 2.5]}), tmp_path / "flat.json"
    fuzz(path, text, lambda: Corrector(load_flat_field(path, 3)), 100)


def test_a_fuzzed_golden_file(tmp_path):
    def use():
        golden = Golden(tmp_path)
        assert bool(golden.notices) == bool(golden.failed)
        for plate in golden.listing().plates:
            assert len(plate.check(result, recipe).found) == len(plate.defects)

    recipe, result = load_recipe("lgp-17"), record("NG", kinds=["point"])
    now = datetime(2025, 1, 1, tzinfo=UTC)
    known = Known(kind="point", x_mm=1, y_mm=1, length_mm=0.2, width_mm=0.2)
    failed = Check(at=now, passed=False, reasons=("it was not found",), found=(False,))
    given = {"name": "g", "expect": "bad", "panel_id": 1, "recipe": "lgp-17", "registered_at": now}
    Golden(tmp_path).add(GoldenPlate(**given, defects=(known,), checks=(failed,)))
    fuzz(path := tmp_path / "golden.json", path.read_text(), use, 100)
