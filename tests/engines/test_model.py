import shutil

import pytest

from engines.model import BUNDLED, load_model
from inspection.recipes import Recipe
from inspection.records import InputError
from service.recipes import recipe_book


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED, tmp_path / "model")


def test_the_bundled_model_is_small_screened_and_says_what_it_saw():
    card = load_model().card
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 30e6
    assert (card.architecture, card.trained_on.simulated_only) == ("ayolov5s", True)
    assert card.screen.threshold < card.screen.weakest_defect


@pytest.mark.parametrize("name", ["whole-image", "lgp-17", "lgp-17-graded"])
def test_the_built_in_recipes_suit_the_bundled_model(name):
    recipe = recipe_book(None)[name]
    load_model().check_recipe(recipe)
    assert recipe.name == name


def test_a_card_saved_on_windows_is_the_same_model(folder):
    card = folder / "card.json"
    card.write_bytes(b"\xef\xbb\xbf" + card.read_bytes().replace(b"\n", b"\r\n"))
    assert load_model(folder).sha256 == load_model().sha256


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("detector.onnx", b"half", "detector.onnx is damaged"),
        ("card.json", b"{", "card.json: it is not valid JSON"),
        ("card.json", b'{"format": 2}', "format"),
        ("screen.onnx", None, "screen.onnx: No such file"),
    ],
)
def test_a_damaged_folder_is_refused_by_name(folder, file, content, message):
    (folder / file).write_bytes(content) if content else (folder / file).unlink()
    with pytest.raises(InputError, match=message):
        load_model(folder)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            {"sizes": {"point": {"ignore_up_to": {"length_mm": 0.1}}}},
            "shown to find them only from",
        ),
        ({"sizes": {"line": {"ignore_up_to": {"width_mm": 0.02}}}}, "shown to find them only from"),
        ({"sizes": {"dot": {"ignore_up_to": {"length_mm": 1}}}}, "classes are point, line"),
        ({"model": "another"}, "is for the model another"),
        ({"overlap_px": 321}, "at most half"),
    ],
)
def test_a_recipe_that_promises_too_much_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        load_model().check_recipe(Recipe(name="r", **values))
