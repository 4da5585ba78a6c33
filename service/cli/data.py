"""`aoi data check`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from service.cli.terminal import BitDepthOption, JsonOption, printable

if TYPE_CHECKING:
    from training.data.census import Census, Spread

app = typer.Typer(help="Work with labelled images.", no_args_is_help=True)

_HAS_ERRORS = 1


@app.command()
def check(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A folder of images and labels.")],
    bit_depth: BitDepthOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a folder's counts, sizes and problems. Exits with 1 if a file cannot be used."""
    from training.data.catalog import read_catalog
    from training.data.census import take_census

    census = take_census(read_catalog(data, bit_depth, "check"))
    if as_json:
        print(census.model_dump_json())
    else:
        _show(census)
    if any(problem.severity == "error" for problem in census.problems):
        raise typer.Exit(_HAS_ERRORS)


def _show(census: "Census") -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    print(printable(f"{census.name}: {census.form}, {'colour' if census.channels > 1 else 'grey'}"))
    parts = census.parts.values()
    headings = (*(name.replace("_", " ") for name in census.parts), "width px", "height px")
    table = Table("", *(Column(heading, justify="right") for heading in headings), box=None)
    table.add_row(
        "images", *(str(p.images) for p in parts), *map(_range, census.image_size_px or ())
    )
    table.add_row("good images", *(str(part.good_images) for part in parts))
    for name in census.classes:
        sizes = map(_range, census.defect_size_px.get(name, ()))
        table.add_row(Text(printable(name)), *(str(p.defects[name]) for p in parts), *sizes)
    Console(highlight=False).print(table)
    print("Sizes are least/median/most.")
    if census.evaluation_part is None:
        print("There is no val or test part, so evaluation includes the images that are learned.")
    if census.difficult or census.crowds:
        print(f"Flagged difficult: {census.difficult}. Crowd regions, not scored: {census.crowds}.")
    for problem in census.problems:
        print(printable(f"{problem.severity}: {problem}"))
    print(f"Problems: {len(census.problems)}. Images left out: {census.left_out}.")


def _range(spread: "Spread") -> str:
    return f"{spread.least}/{spread.median}/{spread.most}"
