"""Synthetic defects, and the procedural materials that carry them."""

from itertools import islice

import cv2
import numpy as np
import pytest

from inspection.geometry import Box
from training.data import boards
from training.data.materials import Materials
from training.data.painting import PAINTED_KINDS, painted
from training.data.scenes import Mark, Scene


def surface(spread, channels=1, seed=0):
    grey = np.random.default_rng(seed).normal(128, spread, (192, 192, 1))
    return np.repeat(grey.clip(5, 245).astype(np.uint8), channels, axis=2)


def change(before, after):
    return abs(after.pixels.astype(int) - before.pixels).max(axis=2)


@pytest.mark.parametrize("channels", [1, 3])
def test_every_kind_is_painted_and_pixels_change_only_at_their_marks(channels):
    good, rng, kinds = Scene(surface(6, channels), (), "a"), np.random.default_rng(0), set()
    for _ in range(60):
        bad = painted(good, 2, rng)
        assert (bad.name, bad.pixels.shape) == ("a", good.pixels.shape)
        away = cv2.dilate(bad.labelled().astype(np.uint8), np.ones((25, 25))) == 0
        assert (change(good, bad)[away] > 30).sum() <= 3
        assert all(change(good, bad)[mark.index()].max() >= 6 for mark in bad.marks)
        kinds |= {PAINTED_KINDS[mark.kind] for mark in bad.marks}
    assert kinds == set(PAINTED_KINDS)
    assert (good.pixels == surface(6, channels)).all()


def test_a_rough_surface_gets_stronger_defects_than_a_smooth_one():
    def faintest_spots(spread):
        good, rng = Scene(surface(spread), ()), np.random.default_rng(1)
        scenes = [painted(good, 3, rng) for _ in range(40)]
        spots = [(s, m) for s in scenes for m in s.marks if "spot" in PAINTED_KINDS[m.kind]]
        return np.percentile([change(good, s)[m.core[::-1]].mean() for s, m in spots], 20)

    assert faintest_spots(2) < 12 < 18 < faintest_spots(40)


def test_padding_margins_and_earlier_marks_are_left_alone():
    pixels = surface(8)
    pixels[150:], pixels[:150, :60] = 0, 255
    old = Mark.of_box(0, Box(100, 20, 140, 60))
    good, rng = Scene(pixels, (old,)), np.random.default_rng(2)
    for _ in range(40):
        bad = painted(good, 3, rng)
        assert bad.marks[0] is old
        assert not change(good, bad)[150:].any()
        assert not change(good, bad)[:, :60].any()
        assert all(m.x.min() >= 60 and m.y.max() < 150 for m in bad.marks)
        assert change(good, bad)[old.index()].mean() < 5


def test_a_blank_window_stays_good_but_a_binarised_one_is_painted():
    rng = np.random.default_rng(3)
    blank, traces = np.zeros((2, 128, 128, 1), np.uint8)
    blank[:90], traces[:, np.arange(128) % 24 < 14] = 255, 255
    assert painted(Scene(blank, ()), 3, rng).marks == ()
    assert painted(Scene(traces, ()), 3, rng).marks


def test_board_defects_are_named_by_what_they_do_to_the_circuit():
    traces = np.zeros((96, 96), np.uint8)
    traces[:, 20:32] = traces[:, 40:52] = 1
    rng, pieces = np.random.default_rng(4), {}
    for _ in range(200):
        copper = traces.copy()
        if found := boards.damage(copper, np.ones_like(copper), rng):
            effect = cv2.connectedComponents(copper)[0] - 1, bool(copper.sum() > traces.sum())
            pieces.setdefault(found[0], []).append(effect)
    usual = {kind: max(seen, key=seen.count) for kind, seen in pieces.items()}
    assert usual == {
        "nick": (2, False),
        "spur": (2, True),
        "gap": (3, False),
        "bridge": (1, True),
        "pinhole": (2, False),
        "island": (3, True),
    }


def test_materials_show_every_class_at_any_size_and_repeat_what_is_held_out():
    data, rng, kinds = Materials(), np.random.default_rng(5), set()
    for width, height in [(160, 128), (64, 96), (32, 32)] * 60:
        scene = data.draw(width, height, 3, rng)
        assert (scene.pixels.shape, scene.pixels.dtype) == ((height, width, 1), np.uint8)
        assert all(Box(0, 0, width, height).holds(mark.box_xyxy) for mark in scene.marks)
        kinds |= {mark.kind for mark in scene.marks}
    assert kinds == set(range(len(data.classes)))
    assert not any(scene.marks for scene in islice(data.normal(), 10))
    for first, again in islice(zip(data.held_out(), data.held_out(), strict=True), 5):
        assert (first.pixels == again.pixels).all()
