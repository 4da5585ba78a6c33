import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inspection.geometry import Box
from networks.architectures import ARCHITECTURES
from networks.detector import Blueprint
from tests.scenery import plate
from training.anchors import fit_anchors
from training.data.augmentation import Turns, augmented, pasted
from training.data.catalog import read_catalog
from training.data.folder import FolderData
from training.data.scenes import Mark, Scene
from training.data.sizing import choose_sizes
from training.objectives.choice import objective_for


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
    objective = objective_for(ARCHITECTURES["ayolov5p"].build(Blueprint(1, 2, 0.25)))
    targets = {name: torch.from_numpy(a) for name, a in objective.targets([kept]).items()}
    objective.loss((raw, torch.zeros(1, 1, 80, 80)), targets).sum().backward()
    assert (raw.grad[0, :, 4] < 0).any()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10_000))
def test_labels_follow_their_pixels_through_every_augmentation(seed):
    result = augmented(lambda w, h: bar(20, 3, (w, h)), 128, 0.4, np.random.default_rng(seed))
    assert result.pixels.shape == (128, 128, 1)
    assert np.array_equal(result.labelled(), result.pixels[..., 0] == 255)


def write_folder(folder, bad):
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for index in range(10):
        pixels = plate(300, 160, index)
        if index < bad:
            pixels[30:44, 20 + 25 * index :][:, :14] = 255
            Image.fromarray(pixels == 255).save(folder / "masks" / f"{index}_mask.png")
        Image.fromarray(pixels).save(folder / "images" / f"{index}.png")
    return FolderData(read_catalog(folder, use="training"))


def test_windows_of_a_folder_keep_their_labels_on_their_defects(tmp_path):
    data, rng = write_folder(tmp_path, bad=6), np.random.default_rng(0)
    assert (data.channels, data.tile_px, data.painted_only) == (1, 320, False)
    windows = [data.draw(128, 128, 1, rng) for _ in range(60)]
    levels = [w.pixels[m.core[::-1]].mean() for w in windows for m in w.marks if m.required]
    assert np.median(levels) > 200
    assert 5 < sum(not window.marks for window in windows) < 30


def test_clean_places_that_fool_the_detector_are_drawn_again_without_a_label(tmp_path):
    spots, seen = write_folder(tmp_path, bad=6).hard_spots, []

    def strongest(tile):
        seen.append(tile.max())
        return 0.9 * (len(seen) == 2), Box(100, 50, 120, 70)

    assert spots.share == 0
    spots.search(strongest, 60)
    scene, place = spots.draw(np.random.default_rng(0))
    assert (len(seen), max(seen) < 255, spots.share) == (3, True, 0.005)
    assert (scene.marks, place.box_xyxy) == ((), (100, 50, 120, 70))


def test_good_images_alone_get_painted_defects_and_stay_as_negatives(tmp_path):
    data = write_folder(tmp_path, bad=0)
    held = list(data.held_out())
    assert data.painted_only
    assert {bool(scene.marks) for scene in held} == {True, False}
    assert not any(scene.marks for scene in data.normal())
    assert all(
        np.array_equal(a.pixels, b.pixels) for a, b in zip(held, data.held_out(), strict=True)
    )


def test_a_pasted_defect_brings_its_label():
    donor, ground = bar(20, 6, (64, 64)), Scene(np.full((96, 96, 1), 40, np.uint8), ())
    donor = Scene(donor.pixels.clip(40, 200), donor.marks)
    result = pasted(ground, donor, donor.marks[0], Turns(0.1, 0.1, False), np.random.default_rng(0))
    (mark,) = result.marks
    assert result.pixels[mark.core[::-1]].mean() > 150
    assert np.median(result.pixels) == 40


@pytest.mark.parametrize(
    ("image_wh", "box_wh", "sizes"),
    [
        ((200, 200), (40, 60), (224, 1, 128)),
        ((4096, 256), (8, 8), (256, 1, 128)),
        ((640, 640), (30, 30), (640, 1, 128)),
        ((640, 640), (40, 40), (640, 2, 256)),
        ((16384, 25000), (7, 7), (640, 1, 128)),
    ],
)
def test_sizes_follow_the_images_and_their_labels(image_wh, box_wh, sizes):
    assert choose_sizes(np.array([image_wh]), np.array([box_wh])) == sizes


def test_anchors_find_the_shapes_of_the_labels_smallest_first():
    shapes = [(10, 10), (200, 12), (90, 90)]
    anchors = fit_anchors(np.array(shapes * 50, float), (2, 1))
    assert [len(level) for level in anchors] == [2, 1]
    np.testing.assert_allclose([*anchors[0], *anchors[1]], shapes, rtol=0.05)
