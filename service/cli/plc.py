"""`aoi plc`"""

import itertools
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from inspection.records import InputError
from inspection.results import Verdict
from service.cli.terminal import FAILED, printable

_STARTING_S = 60


def simulate(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The running station's TOML file.")],
    parts: Annotated[int, typer.Option(min=0, metavar="N", help="0 goes on until Ctrl-C.")] = 10,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Of each part's ID.")] = "SIM-PLC-",
    lot: Annotated[str, typer.Option(metavar="TEXT", help="Of all parts.")] = "",
    recipe_number: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", show_default="the lowest")
    ] = None,
) -> None:
    """Play the PLC: announce parts to a station over Modbus TCP. Exits with 2 after any ERROR."""
    from service.config import load_config
    from service.plc.simulator import SimulatedPlc

    settings = load_config(config)
    if settings.plc is None:
        raise InputError(f"{config} has no [plc] table; see docs/plc.md")
    recipe = min(settings.recipe_numbers, default=0) if recipe_number is None else recipe_number
    failed = False
    with closing(SimulatedPlc(settings.plc, settings.budget_s + _STARTING_S)) as plc:
        for number in itertools.islice(itertools.count(1), parts or None):
            started_s, part_id = time.monotonic(), f"{prefix}{number}"
            answer = plc.inspect(plc.request(part_id, recipe, lot))
            failed |= answer is None or answer.verdict == Verdict.ERROR
            said = "no result: the station restarted"
            if answer:
                said = f"{answer.verdict:<6}  panel {answer.panel_id}  attempt {answer.attempt}"
                said += f"  error {answer.error:d} ({answer.error.name})" * bool(answer.error)
            print(printable(f"{part_id}  {said}  {time.monotonic() - started_s:.2f} s"), flush=True)
    raise typer.Exit(FAILED if failed else 0)
