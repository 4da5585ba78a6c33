import json
import multiprocessing
import tracemalloc

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from inspection.records import InputError
from service.cli.data import app
from tests.training.data.folders import mask, texture, told, voc, write
from training.data import pixel_store
from training.data.catalog import read_catalog
from training.data.forms.tree import part_named, says

LINE = "0 0.2 0.5 0.2 0.3"


def names(samples):
    return sorted(sample.name for sample in samples)


def listed(name):
    return {"images": [{"id": 1, "file_name": name}], "annotations": []}


@pytest.mark.parametrize(
    ("learned", "tested", "files"),
    [
        ("train/a.png", "valid/a.png", {"test/a.png": None}),
        ("images/train2017/a.png", "images/test/a.png", {}),
        (
            "a.png",
            "b.png",
            {"ImageSets/Main/val.txt": "b\n", "ImageSets/Main/trainval.txt": "a\nb"},
        ),
        ("x/a.png", "y/a.png", {"d.yaml": "train: ../x\nval: C:\\sets\\y\nnames: [a]"}),
        ("a.png", "b.png", {"d.yaml": "val: list.txt\nnames: [a]", "list.txt": "./b.png"}),
        ("a.png", "b.png", {"train.json": listed("a.png"), "instances_val.json": listed("b.png")}),
    ],
)
def test_a_ready_split_is_kept(tmp_path, learned, tested, files):
    catalog = read_catalog(write(tmp_path, {learned: None, tested: None} | files))
    assert names(catalog.learn + catalog.held_out) == [learned]
    assert names(catalog.evaluation) == [tested]


def test_each_use_gets_its_own_part_and_a_part_alone_finds_its_classes(tmp_path):
    files = {"train/images/a.png": None, "train/labels/a.txt": LINE, "data.yaml": "names: [pit]"}
    write(tmp_path, files | {"val/images/a.png": b"unreadable", "val/labels/a.txt": LINE})
    training = read_catalog(tmp_path, use="training")
    assert (names(training.learn), training.evaluation) == (["train/images/a.png"], ())
    with pytest.raises(InputError, match="only 0 of the 1"):
        read_catalog(tmp_path, use="evaluation")
    assert read_catalog(tmp_path / "train").classes == ("pit",)
    with pytest.raises(InputError, match="the labels seem to be in"):
        read_catalog(tmp_path / "train" / "images")


def test_an_eighth_of_each_class_is_held_out_whatever_the_names(tmp_path):
    held = []
    kinds = ["a"] * 16 + ["b"] * 16 + ["rare"] * 2 + ["single"] + [None] * 16
    for sign in (1, -1):
        for index, kind in enumerate(kinds):
            stem, labels = 99 + sign * index, voc((kind, 1, 1, 9, 9)) if kind else voc()
            write(tmp_path / str(sign), {f"{stem}.png": texture(index), f"{stem}.xml": labels})
        catalog = read_catalog(tmp_path / str(sign))
        held.append([sign * (int(sample.name[:-4]) - 99) for sample in catalog.held_out])
    assert held[0] == held[1]
    assert [kinds[index] for index in held[0]] == ["rare", "b", "a", None, "b", "a", None]


def test_exposures_augmented_copies_and_lots_stay_together(tmp_path):
    for part in range(6):
        for shot in range(6):
            exposed = (texture(part) * (0.5 + shot / 4)).astype(np.uint8)
            write(tmp_path / "exposures", {f"{part}-{shot}.jpg": exposed})
            write(tmp_path / "roboflow", {f"{part}_jpg.rf.{shot:032x}.jpg": None})
            write(tmp_path / "lots", {f"lot {part}/{shot}.png": None})
    for folder, place in (("exposures", 0), ("roboflow", 0), ("lots", 4)):
        held = read_catalog(tmp_path / folder).held_out
        assert (len(held), len({sample.name[place] for sample in held})) == (6, 1)


def test_a_duplicate_of_a_val_image_is_not_learned(tmp_path):
    files = {f"train/{index}.png": texture(index) for index in range(6)}
    write(tmp_path, files | {"val/copy.png": texture(0), "val/brighter.jpg": texture(1) * 2})
    catalog = read_catalog(tmp_path, use="training")
    assert names(catalog.learn + catalog.held_out) == list(files)[2:]
    assert "train/0.png: it is a copy of val/copy.png" in told(catalog)
    assert "train/1.png: it seems to show the same part as val/brighter.jpg" in told(catalog)


def test_plates_that_all_look_alike_are_not_duplicates(tmp_path):
    for index in range(12):
        stem = f"{'val' if index < 4 else 'train'}/{index}"
        labels = voc(("a", 8 * index + 1, 9, 8 * index + 3, 12)) if index % 2 else voc()
        write(tmp_path, {f"{stem}.png": texture(0) + texture(index) // 40, f"{stem}.xml": labels})
    catalog = read_catalog(tmp_path)
    assert (len(catalog.learn), len(catalog.held_out), catalog.problems) == (6, 2, ())


@pytest.mark.parametrize("budget", [0, 1 << 20])
def test_pixels_come_in_any_channels_from_memory_or_disk(tmp_path, monkeypatch, budget):
    monkeypatch.setattr(pixel_store, "MEMORY_BYTES", budget)
    grey = np.dstack([texture(0)] * 3)
    assert read_catalog(write(tmp_path, {"a.png": grey})).channels == 1
    catalog = read_catalog(write(tmp_path, {"b.png": np.full((9, 9, 3), (255, 0, 0), np.uint8)}))
    first, red = catalog.evaluation
    assert (catalog.channels, catalog.classes) == (3, ("defect",))
    assert np.array_equal(first.scene(3).pixels, grey)
    assert red.scene(3).pixels[0, 0].tolist() == [255, 0, 0]
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    (child := context.Process(target=lambda: queue.put(first.scene(1).pixels.sum()))).start()
    child.join()
    assert (child.exitcode, queue.get()) == (0, texture(0).sum())
    assert red.scene(1).pixels[0, 0].tolist() == [76]


def test_one_large_frame_is_streamed_and_split_into_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(pixel_store, "LARGEST_HELD_BYTES", 0)
    for module in ("samples", "forms.masks"):
        monkeypatch.setattr(f"training.data.{module}.BAND_PX", 1 << 17)
    size, boxes = (1024, 16384), [(50, y, 60, y + 40) for y in range(2030, 16000, 2048)]
    write(tmp_path, {"masks/a.png": mask(*boxes, size=size)})
    tifffile.imwrite(tmp_path / "a.tif", frame := texture(0, size))
    monkeypatch.setattr("camera.files.png.BAND_BYTES", 1 << 17)
    tracemalloc.start()
    catalog = read_catalog(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame.size / 2
    blocks = sorted(catalog.learn + catalog.held_out, key=lambda sample: sample.corner_xy)
    assert np.array_equal(np.concatenate([b.scene(1).pixels[..., 0] for b in blocks]), frame)
    assert [mark.box_xyxy.height for block in blocks for mark in block.marks] == [40] * 7
    assert any(sample.marks for sample in catalog.held_out)
    assert "blocks of them are held out" in told(catalog)


def test_the_check_counts_and_names_each_problem(tmp_path):
    files = {"a.png": None, "a.txt": LINE, "b.png": None, "b.txt": "\n7 .5 .5 .1 .1"}
    write(tmp_path, files | {"classes.txt": "[red]pit"})
    result = CliRunner().invoke(app, [str(tmp_path)])
    assert result.exit_code == 1
    assert "error: b.txt:2: class 7 is not in the list" in result.output
    assert "the class [red]pit has few examples to learn from: 1" in result.output
    (tmp_path / "b.txt").write_text("")
    result = CliRunner().invoke(app, [str(tmp_path), "--json"])
    census = json.loads(result.output)
    assert result.exit_code == 0
    assert census["parts"]["learn"] == {"images": 2, "good_images": 1, "defects": {"[red]pit": 1}}
    assert [side["most"] for side in census["defect_size_px"]["[red]pit"]] == [20, 18]


@pytest.mark.parametrize(
    ("name", "part"),
    [
        *((name, "val") for name in ("val_coco", "eval", "验证集", "valset", "val_imgs")),
        *((name, "test") for name in ("test_split", "测试集", "testset")),
        *((name, None) for name in ("test_rig", "valve", "images")),
        ("训练集", "train"),
    ],
)
def test_a_part_is_known_by_its_usual_names(name, part):
    assert part_named(name) == part


def test_a_name_says_good_or_bad_only_if_all_its_words_agree():
    names = "defect_free", "OK (no defect)", "good lot no 5", "not_ok", "OK_NG", "NG_normal_light"
    assert list(map(says, names)) == ["good", "good", "good", "bad", None, None]


def test_training_images_never_stand_in_for_a_val_part_that_cannot_be_used(tmp_path):
    files = {"train/a.png": None, "train/a.txt": LINE, "val/b.png": None, "val/b.txt": "0 oops"}
    with pytest.raises(InputError, match="only 0 of the 1"):
        read_catalog(write(tmp_path, files), use="evaluation")


def test_val_and_test_alone_cannot_be_learned(tmp_path):
    with pytest.raises(InputError, match="only val and test"):
        read_catalog(write(tmp_path, {"val/a.png": None, "test/b.png": None}), use="training")


@pytest.mark.parametrize(
    "files",
    [
        {"project-1.json": '[{"image": "/upload/a.png", "label": [{"x": 1}]}]'},
        {"defects.csv": "file,x,y\na.PNG,3,4"},
        {"masks/a_mask.npy": b"\x93NUMPY"},
        {"masks/a.png": np.dstack([mask()] * 3 + [mask((5, 5, 20, 20))])},
        {"info.json": {"images": [{"id": 1, "file_name": "a.png"}], "categories": []}},
        {"cvat.xml": '<annotations><image name="a.png"><tag label="NG"/></image></annotations>'},
    ],
)
def test_an_image_whose_labels_are_not_understood_is_left_out(tmp_path, files):
    catalog = read_catalog(write(tmp_path, {"a.png": None} | files), use="check")
    assert (catalog.evaluation, catalog.left_out) == ((), 1)


def test_a_readme_or_settings_beside_good_images_do_no_harm(tmp_path):
    files = {"a.png": None, "README.txt": "See a.png.", "camera.json": {"gain": 2}}
    assert names(read_catalog(write(tmp_path, files)).evaluation) == ["a.png"]


def test_a_hash_sign_never_shifts_the_classes(tmp_path):
    files = {"a.png": None, "a.txt": LINE, "classes.txt": "# Ours\n#\npit"}
    assert read_catalog(write(tmp_path, files)).classes == ("pit",)
    catalog = read_catalog(write(tmp_path, {"classes.txt": "#1 pit\nscratch"}))
    assert catalog.classes == ("class 0",)
    assert "error classes.txt:1: it could be a class or a comment" in told(catalog)


def test_the_labels_of_a_missing_image_do_not_go_to_one_with_a_shorter_name(tmp_path):
    catalog = read_catalog(write(tmp_path, {"a.png": None, "a.txt": "", "a.2.txt": LINE}))
    assert [sample.marks for sample in catalog.evaluation] == [()]
