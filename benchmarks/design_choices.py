"""The paper's three additions to YOLOv5s, and both schedules, at equal steps on the simulator."""

import sys

import typer

from benchmarks.costs import costs
from benchmarks.trials import MODELS, AtOnceOption, ModelsOption, Trial, heading, row, run_trials

_RUNS = {
    "YOLOv5s": ("yolov5s", "fast"),
    "and the transformer": ("yolov5s-transformer", "fast"),
    "and coordinate attention": ("ayolov5s-no-acon", "fast"),
    "and Meta-ACON at stride 32 (the default)": ("ayolov5s", "fast"),
    "and Meta-ACON everywhere": ("ayolov5s-acon-all", "fast"),
    "The default, under the paper's SGD": ("ayolov5s", "paper"),
}


def main(
    steps: int = 1500, at_once: AtOnceOption = 1, models: ModelsOption = MODELS / "design"
) -> None:
    """Every run starts from random weights and sees the same batches. Exits with 1 if one fails."""
    common = "--steps", steps, "--minutes", 1, "--from-scratch", "--detector-only"
    trials = {
        Trial(f"{name}.{by}", "simulator", ("--arch", name, "--schedule", by, *common)): title
        for title, (name, by) in _RUNS.items()
    }
    results = list(run_trials(list(trials), models, at_once))
    heading(
        *("Network", "mAP@0.5", "mAP@0.5:0.95", "Seconds a step"),
        *("M weights", "G operations", "Tiles a second"),
    )
    for tried in results:
        figures, step_s = (
            tried.figures,
            60 * tried.model.card.trained_on.minutes["detector"] / steps,
        )
        row(
            *(trials[tried.trial], figures["map50"], figures["map50_95"], f"{step_s:.2f}"),
            *costs(tried.model),
        )
    sys.exit(len(results) < len(trials))


if __name__ == "__main__":
    typer.run(main)
