"""The training loop: one lesson, for a set time, resumable."""

import itertools
import time
from bisect import bisect
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from inspection.geometry import Box
from inspection.rows import Pixels
from networks.detector import Detector
from networks.graphs import ScoredBoxes
from training.data.dataset import Dataset
from training.data.hard_spots import Strongest
from training.lessons import Lesson
from training.loading import Loader
from training.machine import Machine, has_bf16
from training.schedules import Schedule, ScheduleName

_SAVE_EVERY_S = 60.0
_AVERAGE_FROM = 0.88
_CURVE_POINTS = 300
_SEARCHES_AT, _SEARCH_SHARE = (0.25, 0.5, 0.75), 0.025


@dataclass
class Progress:
    seconds: float = 0.0
    steps: int = 0
    loss: float = 0.0
    """A running mean."""
    averaged_steps: int = 0
    curve: list[tuple[float, float]] = field(default_factory=list)
    """Seconds and loss, now and then."""


@dataclass(frozen=True)
class Setting:
    """What is the same for every lesson of a run."""

    machine: Machine = field(default_factory=Machine)
    schedule: ScheduleName = "fast"
    seed: int = 0
    steps: int | None = None
    """If given, a lesson ends after so many, whatever the time."""


def train_lesson(
    lesson: Lesson,
    data: Dataset,
    budget_s: float,
    checkpoint: Path,
    report: Callable[[Progress, float], None],
    setting: Setting,
) -> Progress:
    """Train the lesson's network in place until `budget_s` is spent, counting earlier runs.

    `report` gets the progress, and the share that is done. The network is left on the CPU, in
    evaluation mode, with the mean of its last steps' weights.
    """
    machine, device = setting.machine, setting.machine.device
    network = lesson.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    schedule = Schedule(setting.schedule, network, lesson.learning)
    weights = [values for values in network.state_dict().values() if values.is_floating_point()]
    mean = [values.clone() for values in weights]
    progress = _resume(checkpoint, network, schedule, mean, machine)
    shared = DistributedDataParallel(network) if machine.processes > 1 else network
    torch.set_flush_denormal(True)  # Gradients of sure answers underflow, and CPUs crawl on them.

    def done() -> float:
        if setting.steps:
            return progress.steps / setting.steps
        return min(progress.seconds / budget_s, 1)

    loader = Loader(lesson, data, machine, setting.seed)
    steps = ((step, done()) for step in itertools.count(progress.steps))
    batches, searches = loader.batches(steps), 0
    saved_s, started = progress.seconds, time.monotonic() - progress.seconds
    while done() < 1:
        if (due := bisect(_SEARCHES_AT, done())) > searches:
            searches = due
            if isinstance(network, Detector) and data.hard_spots:
                strongest = _strongest(network, data.tile_px, device)
                data.hard_spots.search(strongest, _SEARCH_SHARE * budget_s)
                batches = loader.batches(steps)  # Loaders keep the data as it was when they began.
        batch = next(batches)
        # Norms stay live until their running statistics have had time to settle.
        if (live := done() < lesson.freeze_norms_from or progress.steps < 100) != network.training:
            network.train(live)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
            output = shared(batch["pixels"].permute(0, 3, 1, 2))
        losses = lesson.objective.loss(output, batch)
        losses.sum().backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 5.0, error_if_nonfinite=True)
        schedule.step(done())
        if done() >= _AVERAGE_FROM:
            progress.averaged_steps += 1
            torch._foreach_lerp_(mean, weights, 1 / progress.averaged_steps)

        loader.note(values := losses.tolist())
        progress.steps += 1
        progress.loss += (sum(values) - progress.loss) / min(progress.steps, 100)
        progress.seconds = machine.agreed(time.monotonic() - started)
        if len(progress.curve) <= done() * _CURVE_POINTS:
            progress.curve.append((progress.seconds, progress.loss))
        report(progress, done())
        if (progress.seconds >= saved_s + _SAVE_EVERY_S or done() >= 1) and not machine.rank:
            _save(checkpoint, network, schedule, mean, progress)
            saved_s = progress.seconds
    if progress.averaged_steps:
        torch._foreach_copy_(weights, mean)
    network.to("cpu", memory_format=torch.contiguous_format).eval()
    return progress


def _strongest(network: Detector, tile_px: int, device: torch.device) -> Strongest:
    graph = ScoredBoxes(network, tile_px).to(device).eval()

    def strongest(tile: Pixels) -> tuple[float, Box]:
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
            (boxes,) = graph(torch.from_numpy(tile).to(device)[None])
        *corners, score, _ = boxes[boxes[:, 4].argmax()].tolist()
        return score, Box(*map(round, corners))

    return strongest


def _save(
    path: Path, network: nn.Module, schedule: Schedule, mean: list[Tensor], progress: Progress
) -> None:
    state = {
        "network": network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in schedule.optimisers],
        "mean": mean,
        "progress": asdict(progress),
    }
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def _resume(
    path: Path, network: nn.Module, schedule: Schedule, mean: list[Tensor], machine: Machine
) -> Progress:
    """The first process reads the checkpoint, so the others need not share its disk."""
    saved = path.exists() and not machine.rank
    state = machine.agreed(
        torch.load(path, map_location="cpu", weights_only=True) if saved else None
    )
    if state is None:
        return Progress()
    network.load_state_dict(state["network"])
    for optimiser, own in zip(schedule.optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(own)
    for values, stored in zip(mean, state["mean"], strict=True):
        values.copy_(stored)
    return Progress(**state["progress"])
