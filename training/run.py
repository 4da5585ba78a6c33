"""One training run: three networks in turn, then the model folder, all within a set time."""

import itertools
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from engines import model as folder_layout
from engines.card import ModelCard, Training
from inspection.records import InputError, Record
from networks.ayolov5 import ARCHITECTURES, Ayolov5
from networks.graphs import load_weights
from networks.outliner import Outliner
from networks.screen import Screen
from training.data.dataset import Dataset
from training.lessons import detector_lesson, outliner_lesson, screen_lesson
from training.publishing import Networks, publish
from training.schedules import ScheduleName
from training.screening import LEAST_DEFECTS, evidence
from training.trainer import Progress, train_lesson

_SHARES = {"screen": 0.30, "outliner": 0.09, "detector": 0.56}
"""Of the time. Calibration gets the rest."""
_SHARES_IF_DENSE = {"screen": 0.0, "outliner": 0.15, "detector": 0.75}
"""For data with too few held-out defects ever to prove a screen."""
_FIXED_S = 45.0
"""For importing PyTorch, reading the data and exporting."""
_SPARE_S = 5.0

Report = Callable[[str, float, Progress], None]
"""Hears the network's name, the seconds that it may take, and how far it has come."""


class Plan(Record):
    """What must be the same for a run to resume."""

    data: str
    architecture: str
    schedule: ScheduleName
    seed: int
    start_from: Path | None


def train_model(
    data: Dataset, plan: Plan, out: Path, minutes: float, started_s: float, report: Report
) -> ModelCard:
    """Train into `out`, resuming an unfinished run there. `minutes` counts its past too."""
    if plan.architecture not in ARCHITECTURES:
        raise InputError(f"there is no --arch {plan.architecture}; use {', '.join(ARCHITECTURES)}")
    torch.manual_seed(plan.seed)
    detector = Ayolov5(ARCHITECTURES[plan.architecture], data.channels, len(data.classes))
    networks = Networks(plan.architecture, Screen(data.channels), Outliner(data.channels), detector)
    simulated_only = data.simulated
    if plan.start_from:
        simulated_only &= _start_from(plan.start_from, networks, data).simulated_only
    checkpoints = _claim(out, plan)

    deadline_s = started_s + 60 * minutes - _SPARE_S
    usable_s = max(60 * minutes - _FIXED_S, 6 * minutes)
    counts = itertools.accumulate(len(evidence(scene)) for scene in data.held_out())
    shares = _SHARES if any(count >= LEAST_DEFECTS for count in counts) else _SHARES_IF_DENSE
    done: dict[str, Progress] = {}
    for lesson in (
        screen_lesson(networks.screen),
        outliner_lesson(networks.outliner),
        detector_lesson(networks.detector),
    ):
        name, budget_s = lesson.name, usable_s * shares[lesson.name]
        began_s, tell = time.monotonic(), partial(report, name, budget_s)
        done[name] = train_lesson(
            lesson, data, budget_s, checkpoints / f"{name}.pt", tell, plan.schedule, plan.seed
        )
        deadline_s -= max(done[name].seconds - (time.monotonic() - began_s), 0)

    trained_on = Training(
        data=data.name,
        simulated_only=simulated_only,
        minutes={name: round(progress.seconds / 60, 2) for name, progress in done.items()},
        steps={name: progress.steps for name, progress in done.items()},
    )
    card = publish(networks, data, trained_on, out, deadline_s)
    shutil.rmtree(checkpoints)
    return card


def _claim(out: Path, plan: Plan) -> Path:
    """The folder for checkpoints. Nothing that is already in `out` is ever overwritten."""
    checkpoints = out / "checkpoints"
    saved, text = checkpoints / "plan.json", plan.model_dump_json()
    if saved.exists():
        if saved.read_text("utf-8") != text:
            raise InputError(f"{out} holds an unfinished run with other settings: see {saved}")
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; choose another --out")
    else:
        checkpoints.mkdir(parents=True)
        saved.write_text(text, "utf-8")
    return checkpoints


def _start_from(folder: Path, networks: Networks, data: Dataset) -> Training:
    model = folder_layout.load_model(folder)
    theirs = model.card.architecture, model.card.channels, model.classes
    ours = networks.architecture, data.channels, data.classes
    if theirs != ours:
        raise InputError(
            f"--from {folder} has the architecture, channels and classes {theirs}, not {ours}"
        )
    load_weights(networks.screen, folder / folder_layout.SCREEN)
    load_weights(networks.outliner, folder / folder_layout.OUTLINER)
    load_weights(networks.detector, folder / folder_layout.DETECTOR)
    return model.card.trained_on
