"""Trains on each set of real images with default options, and measures on its `val` part."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.command import inspect, target
from benchmarks.serving import serving
from benchmarks.trials import (
    DATA,
    MODELS,
    AtOnceOption,
    ModelsOption,
    Trial,
    Tried,
    heading,
    panels,
    row,
    run_trials,
)

_SETS = ("neu-det", "deeppcb", "aitex", "wood", "magnetic-tile")
_LEAST_MAP50 = {"neu-det": 72, "deeppcb": 95}


def main(
    minutes: float = 20,
    at_once: AtOnceOption = 1,
    models: ModelsOption = MODELS / "real",
    only: Annotated[list[str] | None, typer.Option(help="A set, or day-one.")] = None,
) -> None:
    """Exits with 1 if a target is missed."""
    if not DATA.is_dir():
        raise SystemExit(f"this needs the real images in {DATA}")
    with tempfile.TemporaryDirectory() as name:
        options, good = ("--minutes", minutes), _good_strips(Path(name) / "aitex-good")
        trials = [Trial(data, DATA / data, options) for data in _SETS]
        trials.append(Trial("day-one", good, options, measured_on=DATA / "aitex"))
        trials = [trial for trial in trials if not only or trial.name in only]
        results = list(run_trials(trials, models, at_once))
    heading("Set", "Steps", "mAP@0.5", "Bad caught", "Good passed", "Screen")
    for tried in results:
        card, screen = tried.model.card, tried.figures["screen"]
        saved = screen and f"saved {screen['tiles_saved']}%, lost {screen['defects_lost']}"
        row(
            *(tried.trial.name, card.trained_on.steps["detector"], tried.figures["map50"]),
            *(*panels(tried.figures), saved or f"dense: {card.screen.reason}"),
        )
    met = [_meets_targets(tried) for tried in results]
    sys.exit(len(results) < len(trials) or not all(met))


def _good_strips(folder: Path) -> Path:
    folder.mkdir()
    for strip in (DATA / "aitex/train/images").iterdir():
        if not any((DATA / "aitex/train/masks").glob(f"{strip.stem}_mask*")):
            (folder / strip.name).symlink_to(strip)
    return folder


def _meets_targets(tried: Tried) -> bool:
    name, figures = tried.trial.name, tried.figures
    if least := _LEAST_MAP50.get(name):
        return target(f"{name} mAP@0.5", figures["map50"], str(least), figures["map50"] >= least)
    if name != "aitex":
        return True
    caught = figures["bad_images_caught"] / figures["bad_images"]
    passed = figures["good_images_passed"] / figures["good_images"]
    measured = f"{caught:.0%} caught, {passed:.0%} passed"
    met = target(name, measured, "90% of each", min(caught, passed) >= 0.9)
    return _upload_equals_command(tried.model.folder) and met


def _upload_equals_command(model: Path) -> bool:
    strips = sorted((DATA / "aitex/val/images").iterdir())
    results = inspect("--model", model, *strips).objects
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), {"model": str(model.resolve())}) as (web, _),
    ):
        uploaded = [web.post("/api/v1/panels", content=s.read_bytes()).json() for s in strips]
    pairs = zip(results, uploaded, strict=True)
    same = sum((a["verdict"], a["defects"]) == (b["verdict"], b["defects"]) for a, b in pairs)
    return target("upload equals command", f"{same} of {len(strips)}", "all", same == len(strips))


if __name__ == "__main__":
    typer.run(main)
