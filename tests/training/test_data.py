import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inspection.records import InputError
from networks.ayolov5 import ARCHITECTURES, Ayolov5
from training.data.augmentation import augmented
from training.data.masks import MaskFolder
from training.data.scenes import Mark, Scene
from training.losses import detection_loss


def scene(mask):
    y, x = np.nonzero(mask)
    return Scene(mask[..., None] * np.uint8(255), (Mark(0, x, y, np.ones(len(x), np.float32)),))


def bar(width, height, size):
    mask = np.zeros((size[1], size[0]), bool)
    mask[10 : 10 + height, :width] = True
    return scene(mask)


def test_the_box_of_a_cut_diagonal_scratch_comes_from_its_pixels():
    diagonal = scene(np.eye(600, dtype=bool) | np.eye(600, k=1, dtype=bool))
    assert diagonal.cut(100, 250, 200, 200).marks[0].box_xyxy == (150, 0, 200, 50)
    assert diagonal.cut(400, 0, 200, 200).marks == ()


@pytest.mark.parametrize(("width", "height"), [(640, 4), (100, 2)])
def test_a_thin_label_is_kept_and_has_predictions_that_must_find_it(width, height):
    thin = bar(width, height, (640, 640))
    kept = augmented(lambda *_: thin, 640, 0, np.random.default_rng(0))
    assert [(m.required, m.box_xyxy.width, m.box_xyxy.height) for m in kept.marks] == [
        (True, width, height)
    ]
    raw = torch.zeros(1, 25200, 7, requires_grad=True)
    detection_loss(raw, Ayolov5(ARCHITECTURES["yolov5s"], 1, 2).head, [kept]).sum().backward()
    assert (raw.grad[0, :, 4] < 0).any()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10_000))
def test_labels_follow_their_pixels_through_every_augmentation(seed):
    result = augmented(lambda w, h: bar(20, 3, (w, h)), 128, 0.4, np.random.default_rng(seed))
    assert result.pixels.shape == (128, 128, 1)
    assert np.array_equal(result.labelled(), result.pixels[..., 0] == 255)


def write_folder(folder, level, bad=6):
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for index in range(bad + 5):
        Image.new("LA", (300, 90), (level + index, 255)).save(folder / "images" / f"[{index}].PNG")
    for index in range(bad):
        for part, left in ((1, 20), (2, 200)):
            mask = np.full((90, 300), 9, np.uint8)
            mask[30:40, left : left + 10] = 250
            Image.fromarray(mask).save(folder / "masks" / f"[{index}]_mask{part}.png")


def test_a_mask_folder_holds_images_out_and_never_reads_val(tmp_path):
    write_folder(tmp_path / "train", level=50)
    (tmp_path / "val" / "images").mkdir(parents=True)
    (tmp_path / "val" / "images" / "a.png").write_text("unreadable")
    data = MaskFolder(tmp_path)
    held = list(data.held_out())
    assert (data.channels, data.tile_px, len(list(data.normal()))) == (1, 96, 11)
    assert sorted(len(scene.marks) for scene in held) == [0, 2, 2]
    assert [mark.box_xyxy for mark in held[0].marks] == [(20, 30, 30, 40), (200, 30, 210, 40)]
    assert data.draw(96, 96, 1, np.random.default_rng(0)).pixels.shape == (96, 96, 1)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("lost_mask.png", (300, 90), "mask of no image"),
        ("[7]_mask.png", (30, 9), "is 30 x 9 px"),
        ("[7]_mask.gif", (300, 90), "not a TIFF"),
        ("[7]_mask.png", (300, 90), "light on black"),
    ],
)
def test_a_wrong_mask_is_named(tmp_path, name, size, message):
    write_folder(tmp_path, level=50)
    Image.new("L", size, 255).save(tmp_path / "masks" / name)
    with pytest.raises(InputError, match=message):
        MaskFolder(tmp_path)


def test_label_numbers_in_16_bits_count_and_an_unlabelled_copy_loses_nothing(tmp_path):
    write_folder(tmp_path, level=50, bad=2)
    labels = np.zeros((90, 300), np.uint16)
    labels[5:9, 5:9], labels[50:60, 50:60] = 1, 2
    Image.fromarray(labels).save(tmp_path / "masks" / "[3]_mask.png")
    shutil.copy(tmp_path / "images" / "[3].PNG", tmp_path / "images" / "z copy.png")
    assert sorted(len(s.marks) for s in MaskFolder(tmp_path).normal()) == [0, 0, 0, 0, 2, 2, 2]
