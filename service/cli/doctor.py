"""`aoi doctor`"""

import typer

from service.cli.terminal import FAILED, ConfigOption, printable


def doctor(config: ConfigOption = None) -> None:
    """Check a stopped station, and say how to mend it. Exits with 2 if any check fails."""
    from service.checkup import State, check_station

    failed = False
    for check in check_station(config):
        print(printable(f"{check.state:<4}  {check.name:<13}  {check.finding}"), flush=True)
        if check.remedy:
            print(f"{'':<21}To mend it: {check.remedy}", flush=True)
        failed |= check.state is State.FAIL
    raise typer.Exit(FAILED if failed else 0)
