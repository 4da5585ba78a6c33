"""The paper's three additions to YOLOv5s, one after another, at equal steps on the simulator."""

import sys

import typer

from benchmarks.costs import costs
from benchmarks.trials import MODELS, AtOnceOption, ModelsOption, Trial, heading, row, run_trials

_RUNS = {
    "yolov5s": "YOLOv5s",
    "yolov5s-transformer": "and the transformer",
    "ayolov5s-no-acon": "and coordinate attention",
    "ayolov5s": "and Meta-ACON at stride 32: AYOLOv5s",
}


def main(
    steps: int = 350, at_once: AtOnceOption = 1, models: ModelsOption = MODELS / "design"
) -> None:
    """Every run starts from random weights and sees the same batches. Exits with 1 if one fails."""
    common = "--steps", steps, "--minutes", 1, "--from-scratch", "--detector-only"
    trials = [Trial(name, "simulator", ("--arch", name, *common)) for name in _RUNS]
    results = list(run_trials(trials, models, at_once))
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
            *(_RUNS[tried.trial.name], figures["map50"], figures["map50_95"], f"{step_s:.2f}"),
            *costs(tried.model),
        )
    sys.exit(len(results) < len(trials))


if __name__ == "__main__":
    typer.run(main)
