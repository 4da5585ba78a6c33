"""The appearance stage alone, on simulated plates: false alarms, what it finds, and its cost."""

import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import typer

from camera.simulator import surface
from camera.simulator.plates import PLATE, SimulatedFrame
from inspection.appearance import AppearanceLimits, learn_limits
from inspection.appearance.cells import Grey
from tests.inspection.appearance import scenes
from tests.inspection.appearance.scenes import WHOLE_IMAGE, examine, names
from training.data.simulated import SimulatedPlates

SMALL_WH = (2560, 1920)
Spoil = Callable[[surface.Look, Grey, float], Grey]


def main(frames: int = 20, small_plates: int = 300, looks: int = 30) -> None:
    """Exits with 1 if a good plate is flagged."""
    cv2.setNumThreads(1)
    patches = (scene.pixels for scene in SimulatedPlates().normal())
    limits = learn_limits((patch, np.zeros(patch.shape[:2], np.bool_)) for patch in patches)
    flagged = _good_frames(limits, frames) + _good_small_plates(limits, small_plates)
    _detection(limits, looks)
    sys.exit(flagged > 0)


def _good_frames(limits: AppearanceLimits, count: int) -> int:
    recipes = {"with the ROI": scenes.recipe_for(PLATE), "with no ROI": WHOLE_IMAGE}
    seconds: dict[str, list[float]] = {name: [] for name in recipes}
    flagged = 0
    for seed in range(count):
        frame = SimulatedFrame(seed, 0).pixels()
        for name, recipe in recipes.items():
            started_s = time.process_time()
            flagged += bool(names(examine(frame, limits, recipe)))
            seconds[name].append(time.process_time() - started_s)
    print(f"good frames flagged: {flagged} in {count} frames, each with and without the ROI")
    for name, recipe in recipes.items():
        tracemalloc.start()
        examine(frame, limits, recipe)
        peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"a frame {name}: {statistics.median(seconds[name]):.3f} core-s, {peak_mb:.0f} MB")
    return flagged


def _good_small_plates(limits: AppearanceLimits, count: int) -> int:
    flagged, tile_s = 0, 0.0
    for seed in range(count):
        image = scenes.plate_image(SMALL_WH, _look(seed), seed)
        flagged += bool(names(examine(image, limits)))
        started_s = time.process_time()
        flagged += bool(names(examine(image[:640, :640], limits)))
        tile_s += time.process_time() - started_s
    print(f"good small plates flagged: {flagged} in {count} plates and a 640 px tile of each")
    print(f"a 640 px tile: {1000 * tile_s / count:.1f} core-ms")
    return flagged


def _detection(limits: AppearanceLimits, count: int) -> None:
    plates = [(look, scenes.plate_image(SMALL_WH, look)) for look in map(_look, range(count))]

    def row(title: str, spoil: Spoil, amounts: Sequence[float]) -> None:
        found = (
            sum(bool(names(examine(spoil(*plate, amount), limits))) for plate in plates)
            for amount in amounts
        )
        print(f"{title}: " + ", ".join(f"{a:g}: {n}" for a, n in zip(amounts, found, strict=True)))

    print(f"of {count} looks, not passed at each amount")
    for sigma_px in (10, 20, 50, 100, 250, 500):
        strengths = (-0.05, -0.1, -0.2, -0.3, 0.1, 0.3)
        row(f"stain of sigma {sigma_px} px, strength", partial(_stain, sigma_px), strengths)
    row("no dots, radius in px", _bare, (25, 35, 50, 80, 150))
    row("defocus, sigma in px", _defocus, (1, 1.5, 2, 3, 5))
    row("chipped corner, legs in px", _chip, (10, 20, 30, 50))


def _look(seed: int) -> surface.Look:
    return surface.random_look(np.random.default_rng((1, seed)))


def _stain(sigma_px: float, _: surface.Look, image: Grey, strength: float) -> Grey:
    return scenes.stained(image, 1000, 800, sigma_px, strength)


def _bare(look: surface.Look, _: Grey, radius_px: float) -> Grey:
    return scenes.plate_image(SMALL_WH, look, bare_radius_px=radius_px)


def _defocus(look: surface.Look, image: Grey, sigma_px: float) -> Grey:
    return scenes.defocused(image, sigma_px, look.noise_sigma)


def _chip(_: surface.Look, image: Grey, legs_px: float) -> Grey:
    frame = scenes.on_conveyor(image[: scenes.PLATE.height, : scenes.PLATE.width])
    return scenes.chipped(frame, (scenes.PLATE.left, scenes.PLATE.top), int(legs_px))


if __name__ == "__main__":
    typer.run(main)
