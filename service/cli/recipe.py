"""`aoi recipe draft` and `aoi recipe export`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from inspection.records import InputError, explain
from service.cli.running import DataDirOption
from service.cli.scans import open_scan
from service.cli.terminal import BitDepthOption, ConfigOption, ModelOption, printable

app = typer.Typer(help="Work with recipes.", no_args_is_help=True)

_HEADING = "# Drafted from scans of good plates. With no size table, any defect is NG.\n"


@app.command()
def draft(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Good plates.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A new .toml file, named as the recipe.")
    ],
    mm_per_px: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="ACROSS ALONG", help="From `aoi calibrate scale`."),
    ] = None,
    model: ModelOption = None,
    bit_depth: BitDepthOption = None,
) -> None:
    """Write a recipe with the ROI, plate size, light and focus of good plates."""
    import tomli_w

    from engines.model import load_model
    from inspection.appearance import draft_recipe
    from inspection.recipes import Recipe, Scale
    from inspection.rows import Rows

    def scans() -> Iterator[Rows]:
        for image in images:
            with open_scan(image, bit_depth) as scan:
                yield scan

    _check_new(out)
    try:
        scale = Scale(across=mm_per_px[0], along=mm_per_px[1]) if mm_per_px else Scale()
        given = {"model": load_model(model).sha256[:12], "mm_per_px": scale, "bit_depth": bit_depth}
        recipe = Recipe(**dict(draft_recipe(out.stem, scans())) | given)
    except ValidationError as error:
        raise InputError(explain(error)) from error
    values = recipe.model_dump(exclude_defaults=True) | {"mm_per_px": scale.model_dump()}
    out.write_text(_HEADING + tomli_w.dumps(values), "utf-8")
    print(printable(f"Wrote {out}"))
    if not mm_per_px:
        print(
            f"Its scale of {scale.across:g} mm per pixel is a default: see `aoi calibrate scale`."
        )


@app.command()
def export(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A recipe of the station.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .toml file.")],
    version: Annotated[
        int | None, typer.Option(min=1, max=1 << 31, metavar="N", show_default="the one in force")
    ] = None,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Write a version of a station's recipe as a file. The station may be running."""
    from service.config import DATABASE, load_config
    from service.store.database import reading_only
    from service.store.recipe_versions import in_force, numbered

    _check_new(out)
    database = (data_dir or load_config(config).data_dir) / DATABASE
    with reading_only(database) as engine, engine.connect() as connection:
        found = numbered(connection, name, version) if version else in_force(connection, name)
    if not found:
        wanted = f"version {version} of" if version else "recipe"
        raise InputError(f"{database} has no {wanted} {name!r}")
    out.write_text(found.as_toml(), "utf-8")
    print(printable(f"Wrote version {found.version} of {name} ({found.sha256[:12]}) to {out}"))


def _check_new(out: Path) -> None:
    if out.suffix.lower() != ".toml":
        raise InputError(f"--out must end in .toml, not {out.name}")
    if out.exists():
        raise InputError(f"{out} exists, and this command never replaces a recipe")
