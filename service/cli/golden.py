"""`aoi golden`"""

import json
import sys
import time
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import quote

import typer

from inspection.records import InputError
from service.cli.running import DataDirOption, PortOption, RunningStation
from service.cli.terminal import ConfigOption, JsonOption, printable

app = typer.Typer(help="A running station's golden plates.", no_args_is_help=True)

_Name = Annotated[str, typer.Argument(metavar="NAME", help="Letters, digits, spaces and . _ -")]
_POLL_S = 0.2


class Expect(StrEnum):
    GOOD = "good"
    BAD = "bad"


@app.command()
def add(
    name: _Name,
    expect: Annotated[Expect, typer.Argument(help="What the plate is known to be.")],
    panel: Annotated[int, typer.Option(metavar="ID", help="A stored pass of it on the line.")],
    part_id: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Every pass with this ID is then a check.")
    ] = None,
    defect: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="One to look for, from 0.", show_default="all certain ones"),
    ] = None,
    placement_mm: Annotated[
        float | None, typer.Option(metavar="MM", help="How far off one may lie.", show_default="2")
    ] = None,
    config: ConfigOption = None,
    port: PortOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Register the plate of a stored panel."""
    from service.proof.plates import Known

    given: dict[str, object] = {
        "name": name,
        "expect": expect,
        "panel_id": panel,
        "part_id": part_id,
    }
    given |= {"defects": defect, "placement_mm": placement_mm}
    body = {key: value for key, value in given.items() if value is not None}
    plate = RunningStation(config, port, data_dir).ask("POST", "/golden", body)
    print(_worded(plate))
    for known in plate["defects"]:
        print(printable(f"  {Known(**known)}"))


@app.command(name="list")
def list_plates(
    config: ConfigOption = None,
    port: PortOption = None,
    data_dir: DataDirOption = None,
    as_json: JsonOption = False,
) -> None:
    """Each plate, with its last check."""
    for plate in RunningStation(config, port, data_dir).ask("GET", "/golden")["plates"]:
        print(json.dumps(plate) if as_json else _worded(plate))


@app.command()
def check(
    name: _Name,
    scan: Annotated[bool, typer.Option("--scan", help="Trigger the camera now.")] = False,
    config: ConfigOption = None,
    port: PortOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Take the next plate on the line for this one, and wait. Exits with 1 if it fails."""
    station, path = RunningStation(config, port, data_dir), f"/golden/{quote(name, safe='')}/check"
    before = _last_check(station.ask("GET", "/golden"), name)
    listing = station.ask("POST", f"{path}?scan={scan}")
    print("Waiting for the plate.", file=sys.stderr)
    try:
        while listing["armed"] == name:
            time.sleep(_POLL_S)
            listing = station.ask("GET", "/golden")
    except KeyboardInterrupt:  # Or the next part to be made would be taken for the golden plate.
        with suppress(InputError):
            station.ask("DELETE", path)
        raise
    result = _last_check(listing, name)
    if not result or result == before:
        raise InputError("the check was cancelled, or no plate came in time")
    print(_worded(next(plate for plate in listing["plates"] if plate["name"] == name)))
    raise typer.Exit(not result["passed"])


@app.command()
def remove(
    name: _Name,
    config: ConfigOption = None,
    port: PortOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Forget a plate. Its failed check no longer withholds Ready."""
    RunningStation(config, port, data_dir).ask("DELETE", f"/golden/{quote(name, safe='')}")


def _last_check(listing: dict[str, Any], name: str) -> dict[str, Any] | None:
    return next((c for p in listing["plates"] if p["name"] == name for c in p["checks"]), None)


def _worded(plate: dict[str, Any]) -> str:
    lines = [f"{plate['name']}  {plate['expect']}  recipe {plate['recipe']}  "]
    if plate["checks"]:
        last = plate["checks"][0]
        outcome = "passed" if last["passed"] else "FAILED"
        lines[0] += f"{outcome} at {last['at'][:19]}Z, panel {last['panel_id']}"
        lines += (f"  {reason}" for reason in last["reasons"])
    else:
        lines[0] += "not yet checked"
    return "\n".join(map(printable, lines))
