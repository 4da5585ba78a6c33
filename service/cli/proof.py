"""`aoi proof`"""

import json
from enum import StrEnum
from itertools import groupby
from typing import Annotated, Any

import typer

from service.cli.running import DataDirOption, PortOption, RunningStation
from service.cli.terminal import ConfigOption, JsonOption, printable

app = typer.Typer(help="A running station's proof of sensitivity.", no_args_is_help=True)


class What(StrEnum):
    SCREEN = "screen"
    SENSITIVITY = "sensitivity"
    BASELINE = "baseline"


@app.command()
def show(
    config: ConfigOption = None,
    port: PortOption = None,
    data_dir: DataDirOption = None,
    as_json: JsonOption = False,
) -> None:
    """Detection by size and contrast. Exits with 1 after a drop, or a miss by the screen."""
    report = RunningStation(config, port, data_dir).ask("GET", "/proof")
    print(json.dumps(report) if as_json else _worded(report))
    raise typer.Exit(report["state"] == "dropped" or bool(report["screen"]["miss"]))


@app.command()
def clear(
    what: Annotated[What, typer.Argument(help="A miss, a drop's alarm, or what was learned.")],
    config: ConfigOption = None,
    port: PortOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Trust the screen again, end the alarm, or learn anew what is usual."""
    print(
        _worded(RunningStation(config, port, data_dir).ask("POST", "/proof/clear", {"what": what}))
    )


def _worded(report: dict[str, Any]) -> str:
    screen, lines = report["screen"], [f"{report['state']}: {report['detail']}"]
    if report["state"] == "learning":
        lines.append(f"{report['learned_plates']} of {report['plates_to_learn']} plates so far.")
    if report["blur_px"] is not None:
        lines.append(f"Blur beyond the usual: {report['blur_px']:.2f} px.")
    cells = [cell for cell in report["cells"] if cell["painted"]]
    if cells:
        heading = f"Found on the last {cells[0]['painted']} plates, by contrast"
        contrasts = sorted({cell["contrast"] for cell in cells})
        lines.append(f"{heading:<42}" + "".join(f"{contrast:6.0%}" for contrast in contrasts))
    for size, row in groupby(
        cells, lambda c: f"  {c['kind']}, {c['length_mm']:.2f} x {c['width_mm']:.3f} mm"
    ):
        lines.append(f"{size:<42}" + "".join(f"{c['found'] / c['painted']:6.0%}" for c in row))
    lines.append(f"Screen: {screen['mode']}; {screen['audited_tiles']} cleared tiles audited.")
    if miss := screen["miss"]:
        lines.append(
            f"It missed a {miss['kind']} at {miss['box_xyxy']} on panel {miss['panel_id']}."
        )
    return "\n".join(map(printable, lines))
