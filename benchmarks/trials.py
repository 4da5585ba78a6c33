"""Trains a model with `aoi train` and measures it with `aoi evaluate`, several at once if asked."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Annotated, Any

import typer

from benchmarks import yardstick
from benchmarks.command import AOI
from engines.model import CARD, Model, load_model

DATA = yardstick.FOLDER.with_name("data")
MODELS = Path("benchmarks/results/models")
_AOI_BY_WORK = sys.executable, "-m", "benchmarks.processor_time"

ModelsOption = Annotated[
    Path, typer.Option(help="Where models and their figures are kept, and not made again.")
]
AtOnceOption = Annotated[int, typer.Option(min=1, help="Runs that share the cores equally.")]


@dataclass(frozen=True)
class Trial:
    name: str
    data: Path | str
    options: Sequence[object]
    """Of `aoi train`."""
    measured_on: Path | None = None


@dataclass(frozen=True)
class Tried:
    trial: Trial
    model: Model
    figures: dict[str, Any]
    """What `aoi evaluate --json` gives."""


def run_trials(trials: Sequence[Trial], models: Path, at_once: int) -> Iterator[Tried]:
    """In order. A trial that fails is reported and left out, so that it costs no other its time."""
    cores, free = sorted(os.sched_getaffinity(0)), SimpleQueue[list[int]]()
    for first in range(at_once):
        free.put(cores[first % len(cores) :: at_once])
    models.mkdir(parents=True, exist_ok=True)

    def run(trial: Trial) -> Tried | None:
        folder, figures, own = models / trial.name, models / f"{trial.name}.json", free.get()
        os.sched_setaffinity(0, own)  # Of this thread, and so of what it starts.
        with (models / f"{trial.name}.log").open("a") as log:
            try:
                if not (folder / CARD).exists():
                    train = *_AOI_BY_WORK, "train", trial.data, "--out", folder, *trial.options
                    subprocess.run([*map(str, train)], stdout=log, stderr=log, check=True)
                    figures.unlink(missing_ok=True)
                if not figures.exists():
                    options = "--model", folder, "--backend", "openvino", "--json"
                    evaluate = AOI, "evaluate", trial.measured_on or trial.data, *options
                    figures.write_bytes(subprocess.check_output(evaluate, stderr=log))
            except subprocess.CalledProcessError:
                print(f"{trial.name} failed: see {log.name}", file=sys.stderr)
                return None
            finally:
                free.put(own)
        return Tried(trial, load_model(folder), json.loads(figures.read_bytes()))

    with ThreadPoolExecutor(at_once) as pool:
        yield from filter(None, pool.map(run, trials))


def row(*cells: object) -> None:
    """Of a Markdown table."""
    print("|", " | ".join("" if cell is None else str(cell) for cell in cells), "|", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))


def panels(figures: dict[str, Any]) -> tuple[str | None, ...]:
    """Bad images caught, and good ones passed."""
    counts = (("bad_images_caught", "bad_images"), ("good_images_passed", "good_images"))
    return tuple(f"{figures[a]} of {figures[b]}" if figures[b] else None for a, b in counts)
