"""`aoi train`"""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from service.cli.terminal import SIMULATOR, BitDepthOption, DataArgument, printable, train_extra

if TYPE_CHECKING:
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    from engines.card import ModelCard
    from training.data.dataset import Dataset
    from training.trainer import Progress

_MATERIALS = "materials"
_LOG_EVERY_S = 60


def train(
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    arch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The detector.", show_default="by the time")
    ] = None,
    width: Annotated[
        float | None,
        typer.Option(min=0.05, max=4, metavar="W", help="Its share of the published channels."),
    ] = None,
    minutes: Annotated[
        float, typer.Option(min=0.001, max=1e6, metavar="M", help="The time for the whole run.")
    ] = 20,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Steps for each network, however long.")
    ] = None,
    schedule: Annotated[
        Literal["fast", "paper"], typer.Option(help="Muon and AdamW, or the paper's optimiser.")
    ] = "fast",
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Start from this model's weights.")
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from random weights.")
    ] = False,
    detector_only: Annotated[
        bool, typer.Option("--detector-only", help="Keep the first screen and outliner.")
    ] = False,
    label_dilation: Annotated[
        int, typer.Option(min=0, max=64, metavar="PX", help="Widen masks, for multinet.")
    ] = 0,
    bit_depth: BitDepthOption = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train a model. Give the same command again to resume a run that was stopped."""
    started_s = time.monotonic()
    from rich.console import Console
    from rich.progress import Progress as Bars

    with train_extra():
        from training.planning import Order
        from training.run import train_model

    dataset = _dataset(data, bit_depth)
    order = Order(
        data=dataset.fingerprint,
        architecture=arch,
        width=width,
        schedule=schedule,
        seed=seed,
        steps=steps,
        start_from=start_from,
        from_scratch=from_scratch,
        detector_only=detector_only,
        label_dilation_px=label_dilation,
    )
    with Bars(console=Console(stderr=True)) as bars:
        card = train_model(dataset, order, out, minutes, started_s, _Reporter(bars))
    if card:
        _sum_up(card, out)


def _dataset(data: str, bit_depth: int | None) -> "Dataset":
    from training.data.catalog import read_catalog
    from training.data.folder import FolderData
    from training.data.materials import Materials
    from training.data.simulated import SimulatedPlates

    if data == SIMULATOR:
        return SimulatedPlates()
    if data == _MATERIALS and not Path(data).exists():
        return Materials()
    catalog = read_catalog(Path(data), bit_depth, use="training")
    counts = f"{len(catalog.learn)} images to learn from, {len(catalog.held_out)} held out"
    for line in filter(None, (f"Data: {catalog.form}; {counts}.", catalog.caution())):
        print(printable(line), file=sys.stderr)
    return FolderData(catalog)


class _Reporter:
    """Bars on a terminal; elsewhere, a line a minute."""

    def __init__(self, bars: "Bars") -> None:
        self._bars = bars
        self._tasks: dict[str, TaskID] = {}
        self._logged_s: dict[str, float] = {}

    def say(self, text: str) -> None:
        self._bars.console.print(
            printable(text), markup=False, emoji=False, highlight=False, soft_wrap=True
        )

    def advance(self, network: str, progress: "Progress", done: float) -> None:
        text = f"{network:<8} step {progress.steps:>6}, loss {progress.loss:.3f}"
        if network not in self._tasks:
            self._tasks[network] = self._bars.add_task(text, total=1)
        self._bars.update(self._tasks[network], completed=done, description=text)
        due = progress.seconds >= self._logged_s.get(network, 0) + _LOG_EVERY_S
        if due and not self._bars.console.is_terminal:
            self._logged_s[network] = progress.seconds
            self.say(f"{text}, {done:.0%}")


def _sum_up(card: "ModelCard", out: Path) -> None:
    scores = {name: int(value) for name, value in card.scores.items()}
    print(printable(f"Wrote {out}: {card.architecture}, {card.tile_px} px tiles."))
    print(f"REVIEW from a score of {card.thresholds.review}, NG from {card.thresholds.reject}.")
    print(
        f"On {scores['images']} held-out images it found {scores['defects_found']} of "
        f"{scores['defects']} defects, and {scores['false_defects']} false ones."
    )
    print(f"It runs {'screened' if card.screen.threshold else 'dense'}: {card.screen.reason}.")
    for kind in card.classes:
        if not kind.found:
            why = f"none of {kind.held_out} was found" if kind.held_out else "none was held out"
            print(printable(f"It has not been shown to find {kind.name}: {why}."))
    if not card.proven:
        print("It finds too few, so it will give REVIEW in place of OK. Train for longer.")
