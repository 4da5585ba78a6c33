"""The training loop: one lesson, for a set time, resumable."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from training.data.dataset import Dataset
from training.data.replay import Replay
from training.lessons import Lesson
from training.schedules import Schedule, ScheduleName

_SAVE_EVERY_S = 60.0


@dataclass
class Progress:
    seconds: float = 0.0
    steps: int = 0
    loss: float = 0.0
    """A running mean."""


def train_lesson(
    lesson: Lesson,
    data: Dataset,
    budget_s: float,
    checkpoint: Path,
    report: Callable[[Progress], None],
    schedule_name: ScheduleName = "fast",
    seed: int = 0,
    clock: Callable[[], float] = time.monotonic,
) -> Progress:
    """Train the lesson's network in place until `budget_s` is spent, counting earlier runs.

    The network is left on the CPU, in evaluation mode. A `clock` that counts reports gives a
    budget in steps.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = lesson.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    schedule = Schedule(schedule_name, network, lesson.rate)
    progress = _resume(checkpoint, network, schedule) if checkpoint.exists() else Progress()
    torch.set_flush_denormal(True)  # Gradients of sure answers underflow, and CPUs crawl on them.
    saved_s, started = progress.seconds, clock() - progress.seconds
    replay = Replay()
    while progress.seconds < budget_s or not progress.steps:
        done = progress.seconds / budget_s if budget_s else 0.0
        rng = np.random.default_rng((seed, progress.steps, *lesson.name.encode()))
        scenes = lesson.batches(done, rng).draw(data, rng, 1 / lesson.showings)
        if lesson.showings > 1:
            scenes = replay.mix(scenes, len(scenes) * (lesson.showings - 1), rng)
        pixels = torch.from_numpy(np.stack([scene.pixels for scene in scenes])).to(device)
        # Norms stay live until their running statistics have had time to settle.
        network.train(done < lesson.freeze_norms_from or progress.steps < 100)
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bf16(device)):
            output = network(pixels.permute(0, 3, 1, 2))
        losses = lesson.loss(output, scenes)
        if lesson.showings > 1:
            replay.note(losses.tolist())
        loss = losses.sum()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 5.0, error_if_nonfinite=True)
        schedule.step(done)

        progress.steps += 1
        progress.loss += (loss.item() - progress.loss) / min(progress.steps, 100)
        progress.seconds = clock() - started
        report(progress)
        if progress.seconds >= min(saved_s + _SAVE_EVERY_S, budget_s):
            _save(checkpoint, network, schedule, progress)
            saved_s = progress.seconds
    network.to("cpu", memory_format=torch.contiguous_format).eval()
    return progress


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def _save(path: Path, network: nn.Module, schedule: Schedule, progress: Progress) -> None:
    state = {
        "network": network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in schedule.optimisers],
        "progress": asdict(progress),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def _resume(path: Path, network: nn.Module, schedule: Schedule) -> Progress:
    state = torch.load(path, map_location="cpu", weights_only=True)
    network.load_state_dict(state["network"])
    for optimiser, saved in zip(schedule.optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    return Progress(**state["progress"])
