"""Every published network beside its baselines, trained for the same time on real images."""

import sys
from typing import Annotated

import typer

from benchmarks.costs import costs
from benchmarks.trials import (
    DATA,
    MODELS,
    AtOnceOption,
    ModelsOption,
    Trial,
    heading,
    panels,
    row,
    run_trials,
)

_BASELINES = ("ayolov5s", "yolov4")
_NETWORKS = {
    "deeppcb": ("yolov4-pruned-1", "yolov4-pruned-2", "yolov4-pruned-3"),
    "wood": ("yolov4-p2",),
    "magnetic-tile": ("multinet",),
    "aitex": ("multinet",),
    "neu-det": ("sparse-rcnn-18",),
}
_WIDTHS = {"ayolov5s": 0.5, "multinet": 1}
_NARROW = 0.25
_TIMES_AS_LONG = {"sparse-rcnn-18": 3}


def main(
    minutes: float = 10,
    at_once: AtOnceOption = 1,
    models: ModelsOption = MODELS / "networks",
    only: Annotated[str, typer.Option(help="Runs whose name holds this.")] = "",
) -> None:
    """Prints the table of docs/networks.md. Exits with 1 if a run fails."""
    trials = [
        Trial(
            f"{data}.{name}",
            DATA / data,
            (
                *("--arch", name, "--width", _WIDTHS.get(name, _NARROW)),
                *("--minutes", minutes * _TIMES_AS_LONG.get(name, 1)),
            ),
        )
        for data, names in _NETWORKS.items()
        for name in (*_BASELINES, *names)
        if only in f"{data}.{name}"
    ]
    results = list(run_trials(trials, models, at_once))
    heading(
        *("Data", "Network", "Width", "M weights", "G operations", "Tiles a second", "Minutes"),
        *("Steps", "mAP@0.5", "Judged correctly", "Classification", "Pixel IoU, F1"),
        *("Bad caught", "Good passed"),
    )
    for tried in results:
        card, figures = tried.model.card, tried.figures
        overall, pixels = figures["overall"], figures["pixels"]
        row(
            *(card.trained_on.data, f"`{card.architecture}`", f"{card.build.width:g}"),
            *costs(tried.model),
            *(card.trained_on.minutes["detector"], card.trained_on.steps["detector"]),
            *(figures["map50"], overall["fates"]["correct"], overall["classification_accuracy"]),
            pixels and f"{pixels['iou']}, {pixels['f1']}",
            *panels(figures),
        )
    sys.exit(len(results) < len(trials))


if __name__ == "__main__":
    typer.run(main)
