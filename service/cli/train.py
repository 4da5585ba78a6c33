"""`aoi train`"""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from service.cli.terminal import SIMULATOR, BitDepthOption, DataArgument, printable, train_extra


def train(
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    arch: Annotated[str, typer.Option(metavar="NAME", help="The detector.")] = "ayolov5s",
    minutes: Annotated[
        float, typer.Option(min=0.001, max=1e6, metavar="M", help="The time for the whole run.")
    ] = 20,
    schedule: Annotated[
        Literal["fast", "paper"], typer.Option(help="Muon and AdamW, or the paper's SGD.")
    ] = "fast",
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Start from this model's weights.")
    ] = None,
    bit_depth: BitDepthOption = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train a model. Give the same command again to resume a run that was stopped."""
    started_s = time.monotonic()
    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    with train_extra():
        from training.data.masks import MaskFolder
        from training.data.simulated import SimulatedPlates
        from training.run import Plan, train_model
        from training.trainer import Progress

    dataset = SimulatedPlates() if data == SIMULATOR else MaskFolder(Path(data), bit_depth)
    plan = Plan(
        data=dataset.name, architecture=arch, schedule=schedule, seed=seed, start_from=start_from
    )
    console = Console(stderr=True)
    tasks: dict[str, TaskID] = {}
    logged_s: dict[str, float] = {}
    with Bars(console=console) as bars:

        def report(name: str, budget_s: float, progress: Progress) -> None:
            text = f"{name:<8} step {progress.steps:>6}, loss {progress.loss:.3f}"
            if name not in tasks:
                tasks[name] = bars.add_task(text, total=budget_s)
            bars.update(tasks[name], completed=progress.seconds, description=text)
            if not console.is_terminal and progress.seconds >= logged_s.get(name, 0) + 60:
                logged_s[name] = progress.seconds
                console.print(f"{text}, {progress.seconds / max(budget_s, 1):.0%}")

        card = train_model(dataset, plan, out, minutes, started_s, report)

    scores = {name: int(value) for name, value in card.scores.items()}
    print(printable(f"Wrote {out}: {card.architecture}, {card.tile_px} px tiles."))
    print(f"REVIEW from a score of {card.thresholds.review}, NG from {card.thresholds.reject}.")
    print(
        f"On {scores['images']} held-out images it found {scores['defects_found']} of "
        f"{scores['defects']} defects, and {scores['false_defects']} false ones."
    )
    print(f"It runs {'screened' if card.screen.threshold else 'dense'}: {card.screen.reason}.")
    if not card.proven:
        print("That is too few: it will give REVIEW in place of OK. Train for longer.")
