"""What the subcommands share: options, exit codes and wording."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from inspection.records import InputError
from inspection.results import Provenance

FAILED = 2
SIMULATOR = "simulator"

DataArgument = Annotated[
    str,
    typer.Argument(metavar="DATA", help=f"`{SIMULATOR}`, or a folder of images and their labels."),
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A model folder.", show_default="bundled")
]
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The station's TOML file.", show_default="the simulated line"
    ),
]
BackendOption = Annotated[str, typer.Option(metavar="B", help="What runs the networks.")]
BitDepthOption = Annotated[
    int | None, typer.Option(min=9, max=16, metavar="N", help="The bits in use in 16-bit files.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot steer a terminal or a log."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def describe(provenance: Provenance) -> str:
    """What judges, and what of it is simulated."""
    text = (
        f"Model {provenance.model} ({provenance.model_sha256[:12]}), "
        f"recipe {provenance.recipe} ({provenance.recipe_sha256[:12]}), "
        f"{provenance.backend}, {'dense' if provenance.dense else 'screened'}."
    )
    text += " The camera is simulated." * provenance.simulated_camera
    return printable(
        text + " The model has seen only simulated plates." * provenance.simulated_model
    )


@contextmanager
def large_imports() -> Iterator[None]:
    """What they make lasts to the end, so the garbage collector need never look through it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def train_extra() -> Iterator[None]:
    """Around imports that the base install lacks."""
    try:
        with large_imports():
            yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this command needs {error.name}: in the project's folder, run pip install '.[train]'"
        ) from error
