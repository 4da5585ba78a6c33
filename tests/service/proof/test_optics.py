"""Probes must be blurred as much as a real defect would be."""

import numpy as np
import pytest

from camera.simulator import flaws
from camera.simulator.defocus import Defocus, blur_kernel, render_defocused
from camera.simulator.plates import SimulatedFrame, product_look
from engines.card import ClassCard
from engines.model import load_model
from inspection.geometry import Box
from inspection.recipes import Recipe
from service.proof.optics import Focus, Reading, detail_of, edge_width_px
from service.proof.probes import Stamp, probes_for
from service.recipes import load_recipe

CARD = load_model().card


def frame(seed, product=None):
    look = None if product is None else product_look(np.random.default_rng(product))
    return SimulatedFrame(seed, 0, (320, 320), Box(60, 60, 300, 300), look)


def seen(plate, sigma_px):
    pixels = np.empty((320, 320), np.uint8)
    render_defocused(plate, sigma_px, 0, pixels)
    return pixels[..., None]


def by_edge(plate, sigma_px):
    return Reading(edge_width_px(seen(plate, sigma_px)[100:196, 12:108]), None)


def by_pattern(plate, sigma_px):
    return Reading(None, detail_of(seen(plate, sigma_px)[84:276, 84:276]))


def test_the_edge_gives_the_blur_whatever_the_plate_looks_like():
    focus = Focus.learned([by_edge(frame(seed), 0) for seed in range(30)])
    for sigma_px in (0, 0.6, 1, 2):
        measured = [focus.blur_px(by_edge(frame(seed), sigma_px)) for seed in range(30, 40)]
        assert np.median(measured) == pytest.approx(sigma_px, abs=0.05 + 0.15 * sigma_px)


@pytest.mark.parametrize("product", range(4))
def test_with_no_edge_the_pattern_gives_the_blur(product):
    focus = Focus.learned([by_pattern(frame(seed, product), 0) for seed in range(20)])
    for sigma_px, least, most in ((0, 0, 0), (1, 0.6, 1.1), (1.6, 1.3, 1.8)):
        plates = (frame(seed, product) for seed in range(20, 25))
        assert least <= np.median([focus.blur_px(by_pattern(p, sigma_px)) for p in plates]) <= most


def test_a_blank_surface_gives_no_reading_and_no_blur():
    noise = np.random.default_rng(0).normal(100, 3, (192, 192, 3)).astype(np.uint8)
    blank = Reading(edge_width_px(noise), detail_of(noise))
    assert blank == (None, None)
    assert Focus.learned([blank] * 30).blur_px(by_edge(frame(0), 2)) == 0


@pytest.mark.parametrize("sigma_px", [0, 0.8, 2])
def test_a_probe_looks_like_a_real_defect_behind_the_same_lens(sigma_px):
    plate = frame(0)  # It has next to no noise.
    shape = flaws.scratch(40, 2, np.random.default_rng(1)).moved(180, 180)
    clean, alpha = seen(plate, sigma_px), shape.softened(0.45)
    plate.flaws = [flaws.Flaw(shape, 1 - 0.5 * alpha, 0 * alpha)]
    real = clean - seen(plate, sigma_px).astype(float)
    painted = clean - Stamp(shape, -0.5).on(clean, sigma_px).astype(float)
    assert painted[shape.y, shape.x].max() == pytest.approx(real[shape.y, shape.x].max(), rel=0.15)
    assert painted[shape.y, shape.x].sum() == pytest.approx(real[shape.y, shape.x].sum(), rel=0.05)


def test_a_probe_fades_with_the_light_and_leaves_the_tile_alone():
    stamp = Stamp(flaws.point(9, np.random.default_rng(0)).moved(30, 30), 0.4)
    for level in (50, 100):
        tile = np.full((64, 64, 3), level, np.uint8)
        assert stamp.on(tile, 0).max() == pytest.approx(1.4 * level, abs=1)
        assert (tile == level).all()


def test_the_lens_drifts_alike_however_the_rows_are_cut():
    assert [Defocus(after_plates=2, px_per_plate=3).sigma_px(n) for n in range(1, 5)] == [
        0,
        0,
        3,
        4,
    ]
    part = np.empty((50, 320), np.uint8)
    render_defocused(frame(0), 2, 40, part)
    assert abs(part.astype(int) - seen(frame(0), 2)[40:90, :, 0]).max() <= 4


@pytest.mark.parametrize("sigma_px", [0, 0.3, 0.6, 0.7, 3])
def test_even_a_slight_blur_has_its_full_variance(sigma_px):
    kernel = blur_kernel(sigma_px)
    variance = kernel @ (np.arange(len(kernel)) - len(kernel) // 2) ** 2
    assert (kernel.sum(), variance) == pytest.approx((1, sigma_px**2), rel=0.01)


def limits(card, recipe):
    return {
        (p.kind, p.length_px, p.width_px) for p in probes_for(card, recipe) if p.times_limit == 1
    }


def test_the_limit_size_is_the_cards_unless_the_recipe_ignores_more():
    assert limits(CARD, load_recipe("lgp-17")) == {("point", 7, 6), ("line", 21.5, 1.9)}
    sizes = {"point": {"ignore_up_to": {"length_mm": 0.2, "width_mm": 0.15}}}
    coarse = {"name": "coarse", "sizes": sizes, "mm_per_px": {"across": 0.01, "along": 0.01}}
    assert ("point", 20, 15) in limits(CARD, Recipe(**coarse))
    strict = [{"name": "middle", "box_mm": (1, 1, 2, 2)}]
    assert ("point", 7, 6) in limits(CARD, Recipe(**coarse, zones=strict))


def test_no_probe_is_painted_of_a_class_with_no_size_or_as_large_as_a_tile():
    classes = (
        ClassCard(name="crazing", outlined=False),
        ClassCard(name="patch", outlined=False, smallest_length_px=400, smallest_width_px=300),
    )
    assert not probes_for(CARD.model_copy(update={"classes": classes}), Recipe(name="any"))
