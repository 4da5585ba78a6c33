"""`aoi inspect`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from inspection.results import Result, Verdict
from service import recipes
from service.cli.terminal import (
    FAILED,
    BackendOption,
    BitDepthOption,
    JsonOption,
    ModelOption,
    describe,
    large_imports,
    printable,
)

_COLOURS = {"OK": "green", "NG": "red", "REVIEW": "yellow", "ERROR": "magenta"}
_MOST_ROWS = 200
_TABLE_COLUMNS = 160


def inspect(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Image files.")],
    recipe: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="A built-in recipe, or a TOML file. `aoi recipe export` writes one of a station.",
        ),
    ] = recipes.DEFAULT,
    model: ModelOption = None,
    backend: BackendOption = "auto",
    dense: Annotated[
        bool, typer.Option("--dense", help="Send every tile to the detector.")
    ] = False,
    min_score: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, metavar="S", help="List defects from this score. Implies --dense."
        ),
    ] = None,
    bit_depth: BitDepthOption = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a marked picture of each image here.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Judge image files. Exits with 0 if all are OK, 2 if any is ERROR, else 1."""
    with large_imports():
        from engines.model import load_model
        from engines.pipeline import Inspector, Options
        from service.annotation import save_annotated
        from service.files import inspect_files

    chosen, loaded = recipes.load_recipe(recipe), load_model(model)
    loaded.check_recipe(chosen)
    if annotate:
        annotate.mkdir(parents=True, exist_ok=True)
    options, verdicts = Options(dense=dense, min_score=min_score), set()
    with Inspector(loaded, backend) as inspector:
        if not as_json:
            print(describe(inspector.provenance(chosen, options)))
        inspections = inspect_files(inspector, map(Path, images), chosen, options, bit_depth)
        for image, inspection in zip(images, inspections, strict=True):
            result = inspection.result
            verdicts.add(result.verdict)
            if as_json:
                print(json.dumps({"image": image} | result.model_dump(mode="json")), flush=True)
            else:
                _print_table(image, result)
            if annotate and (path := save_annotated(inspection, annotate, Path(image).stem)):
                typer.echo(printable(f"Wrote {path}"), err=True)
    raise typer.Exit(FAILED if Verdict.ERROR in verdicts else int(verdicts != {Verdict.OK}))


def _print_table(image: str, result: Result) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console, seen = Console(markup=False, emoji=False, highlight=False), result.coverage
    heading = Text.assemble(
        (result.verdict, f"bold {_COLOURS[result.verdict]}"),
        f"  {printable(image)}  ({seen.tiles} of {seen.tiles_expected} tiles, "
        f"{seen.tiles_to_detector} to the detector, {result.seconds:.2f} s)",
    )
    console.print("\n", heading, sep="", soft_wrap=True)
    for reason in result.reasons:
        console.print(f"  - {printable(reason)}", soft_wrap=True)
    if not result.defects:
        return
    numbers = ("score", "length mm", "width mm", "length px", "width px")
    table = Table(
        "#", "kind", *(Column(name, justify="right") for name in numbers), "box", box=None
    )
    for index, d in enumerate(result.defects[:_MOST_ROWS]):
        sizes = f"{d.length_mm:.3f}", f"{d.width_mm:.3f}", f"{d.length_px:.1f}", f"{d.width_px:.1f}"
        box = ",".join(map(str, d.box_xyxy))
        table.add_row(str(index), printable(d.kind), f"{d.score:.2f}", *sizes, box)
    console.width = max(console.width, _TABLE_COLUMNS)  # Better wrapped than cut.
    console.print(table)
    if len(result.defects) > _MOST_ROWS:
        console.print(f"  and {len(result.defects) - _MOST_ROWS} more; --json lists all")
