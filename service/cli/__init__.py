"""The `aoi` command. Each subcommand imports what it needs when it runs, to keep start-up short."""

import logging
import sys

import typer

from engines.backends.protocol import BackendError
from inspection.records import InputError
from service.cli import (
    backup,
    calibrate,
    cameras,
    data,
    doctor,
    engine,
    evaluate,
    golden,
    inspect,
    plc,
    proof,
    recipe,
    replay,
    serve,
    train,
)
from service.cli.terminal import FAILED, printable

app = typer.Typer(
    help="A line-scan inspection station.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serve.serve,
    backup.backup,
    inspect.inspect,
    replay.replay,
    train.train,
    evaluate.evaluate,
):
    app.command()(command)
for commissioning in (cameras.cameras, cameras.grab, doctor.doctor):
    app.command(rich_help_panel="Commissioning")(commissioning)
app.command(name="plc", rich_help_panel="Commissioning")(plc.simulate)
app.add_typer(golden.app, name="golden")
app.add_typer(proof.app, name="proof")
app.add_typer(data.app, name="data")
app.add_typer(calibrate.app, name="calibrate", rich_help_panel="Commissioning")
app.add_typer(engine.app, name="engine", rich_help_panel="Commissioning")
app.add_typer(recipe.app, name="recipe", rich_help_panel="Commissioning")


def main() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        app()
    except (InputError, BackendError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(FAILED)
    except Exception:  # Python would exit with 1, which means NG.
        logging.exception("the command failed")
        sys.exit(FAILED)
