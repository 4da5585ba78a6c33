import pytest

from inspection.records import InputError
from service.recipes import load_recipe, recipe_book


def test_the_built_in_roi_is_the_17_inch_plate():
    assert load_recipe("lgp-17").roi.box == (1418, 3468, 14966, 21532)
    assert load_recipe("lgp-17-graded").roi == load_recipe("lgp-17").roi
    assert load_recipe("whole-image").roi is None


def test_a_file_from_windows_is_the_same_recipe(tmp_path):
    (tmp_path / "a.toml").write_text('name = "导光板"\noverlap_px = 20\n', "utf-8")
    (tmp_path / "b.toml").write_text('# note\r\n\r\nname = "导光板"\r\noverlap_px=20', "utf-8-sig")
    assert (
        load_recipe(str(tmp_path / "a.toml")).sha256 == load_recipe(str(tmp_path / "b.toml")).sha256
    )
    with pytest.raises(InputError, match="already named"):
        recipe_book(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"overlap = 10", "overlap: unknown key"),
        (b"overlap_px = 0", "greater than or equal to 10"),
        (
            b"roi = {left = 0, top = 0, width = 1000, height = 1000}\n"
            b"ignored = [{name = 'gate', box_mm = [0, 0, 100, 12]}]",
            "gate: box_mm is in millimetres",
        ),
        (b"min_spacing_mm = 1,5", "line 1"),
        ("min_spacing_mm =\xa01".encode(), "column 17.: it has a NO-BREAK SPACE"),
        (b"min_spacing_mm = nan", "min_spacing_mm: Input should be a finite number"),
        (b"thresholds = {review = 0.9, reject = 0.5}", "must not be above reject"),
        ("name = '划痕'".encode("gbk"), "not UTF-8"),
        (b"a = " + b"[" * 5000, "nested more than 32 deep"),
        (b"#" * (1 << 21), "larger than the limit"),
    ],
    ids=range(11),
)
def test_a_wrong_recipe_names_its_cause(tmp_path, content, message):
    (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_recipe(str(tmp_path / "r.toml"))
