"""`aoi backup`"""

from pathlib import Path
from typing import Annotated

import typer

from service.cli.running import DataDirOption
from service.cli.terminal import ConfigOption, printable


def backup(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A folder that does not exist yet.")],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    pictures: Annotated[bool, typer.Option(help="Whether to copy the evidence too.")] = True,
) -> None:
    """Copy a station's data folder. The station may be running."""
    from service.config import load_config
    from service.store.backup import back_up

    count = back_up(data_dir or load_config(config).data_dir, out, pictures)
    print(printable(f"Copied {count} panels to {out}"))
