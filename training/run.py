"""One training run: its networks in turn, then the model folder, all within a set time."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Protocol

import torch
from pydantic import ValidationError

from engines.card import ModelCard, Training
from inspection.records import InputError
from networks.architectures import ARCHITECTURES
from training.data.dataset import Dataset
from training.lessons import Lesson, detector_lesson, outliner_lesson, screen_lesson
from training.machine import Machine, this_machine
from training.objectives.choice import objective_for
from training.pictures import save_curves
from training.planning import Order, Plan, describe, make_plan
from training.publishing import publish
from training.starting import Networks, start_networks
from training.trainer import Progress, Setting, train_lesson

CHECKPOINTS, CURVES = "checkpoints", "curves.png"

_EXPORT_S = 35.0
_CALIBRATION_SHARE = {"screened": 0.06, "dense": 0.015}
_SPARE_S = 5.0


class Reporter(Protocol):
    def say(self, text: str) -> None: ...

    def advance(self, network: str, progress: Progress, done: float) -> None: ...


def train_model(
    data: Dataset, order: Order, out: Path, minutes: float, started_s: float, reporter: Reporter
) -> ModelCard | None:
    """Train into `out`, resuming an unfinished run there. `minutes` counts its past too.

    Under `torchrun`, only the first process reports, writes the model and gives its card.
    """
    with this_machine() as machine:
        plan = machine.agreed(None if machine.rank else _claim(out, order, data, minutes, machine))
        assert plan is not None
        torch.manual_seed(order.seed)
        networks = start_networks(plan, data)
        origin = f"First weights: {networks.started_from or 'random'}."
        for line in () if machine.rank else (*describe(plan, data), origin):
            reporter.say(line)

        deadline_s = started_s + 60 * minutes - _SPARE_S
        calibration = _CALIBRATION_SHARE["dense" if plan.why_dense else "screened"]
        usable_s = (deadline_s - time.monotonic() - _EXPORT_S) * (1 - calibration)
        usable_s = machine.agreed(max(usable_s, 6 * minutes))
        setting = Setting(machine, order.schedule, order.seed, order.steps)
        done: dict[str, Progress] = {}
        for lesson in _lessons(plan, networks, data):
            name, began_s = lesson.name, time.monotonic()
            budget_s = usable_s * plan.shares[name]
            tell = (lambda *_: None) if machine.rank else partial(reporter.advance, name)
            checkpoint = out / CHECKPOINTS / f"{name}.pt"
            done[name] = train_lesson(lesson, data, budget_s, checkpoint, tell, setting)
            # A resumed lesson has had some of its time, and a count of steps may take any.
            deadline_s -= (budget_s if order.steps else done[name].seconds) - (
                time.monotonic() - began_s
            )
    if machine.rank:
        return None

    before = networks.trained_before
    seen_real_defects = before and not (before.simulated_only or before.painted_only)
    trained_on = Training(
        data=data.name,
        simulated_only=data.simulated and (not before or before.simulated_only),
        painted_only=(data.painted_only and not seen_real_defects) or None,
        started_from=networks.started_from,
        minutes={name: round(progress.seconds / 60, 2) for name, progress in done.items()},
        steps={name: progress.steps for name, progress in done.items()},
    )
    save_curves({name: progress.curve for name, progress in done.items()}, out / CURVES)
    card = publish(networks, plan, data, trained_on, out, deadline_s)
    shutil.rmtree(out / CHECKPOINTS)
    return card


def _lessons(plan: Plan, networks: Networks, data: Dataset) -> Iterator[Lesson]:
    detector = networks.detector
    objective = objective_for(detector, plan.order.label_dilation_px)
    lessons = (
        screen_lesson(networks.screen),
        outliner_lesson(networks.outliner),
        detector_lesson(detector, objective, data, ARCHITECTURES[plan.architecture]),
    )
    return (lesson for lesson in lessons if lesson.name in plan.shares)


def _claim(out: Path, order: Order, data: Dataset, minutes: float, machine: Machine) -> Plan:
    """The plan of the unfinished run in `out`, or a new one. Nothing else there is overwritten."""
    saved = out / CHECKPOINTS / "plan.json"
    if any(saved.parent.glob("*.pt")):
        try:
            plan = Plan.model_validate_json(saved.read_bytes())
        except ValidationError as error:
            raise InputError(f"{out} holds an unfinished run of another release") from error
        if plan.order != order:
            raise InputError(
                f"{out} holds an unfinished run with other data or settings: see {saved}"
            )
        return plan
    if any(path != saved.parent for path in out.glob("*")):
        raise InputError(f"{out} is not empty; choose another --out")
    plan = make_plan(order, data, minutes, machine)
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(plan.model_dump_json(), "utf-8")
    return plan
