"""`aoi calibrate flat-field` and `aoi calibrate scale`"""

import math
from pathlib import Path
from typing import Annotated

import typer

from inspection.records import InputError
from service.cli.scans import open_scan
from service.cli.terminal import BitDepthOption, printable

app = typer.Typer(help="Calibrate a camera from scans.", no_args_is_help=True)


@app.command()
def flat_field(
    dark: Annotated[Path, typer.Option(metavar="IMAGE", help="A scan with the lens capped.")],
    white: Annotated[Path, typer.Option(metavar="IMAGE", help="A scan of an even, moving target.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="For flat_field in the configuration.")],
    bit_depth: BitDepthOption = None,
) -> None:
    """Measure each column's dark level and gain."""
    from camera.flat_field import measure_flat_field

    with open_scan(dark, bit_depth) as dark_scan, open_scan(white, bit_depth) as white_scan:
        field = measure_flat_field(dark_scan, white_scan)
    out.write_text(field.model_dump_json())
    gains = f"gains from {min(field.gain):.2f} to {max(field.gain):.2f}"
    print(printable(f"Wrote {out}: {len(field.gain)} columns, {gains}"))


@app.command()
def scale(
    image: Annotated[Path, typer.Argument(help="A scan of a rectangle of known size.")],
    across_mm: Annotated[float, typer.Option(metavar="MM", help="Its size across the travel.")],
    along_mm: Annotated[float, typer.Option(metavar="MM", help="Its size along the travel.")],
    bit_depth: BitDepthOption = None,
) -> None:
    """Measure millimetres per pixel, and print them as a line for a recipe."""
    from camera.target import target_size_px

    if not all(0 < size < math.inf for size in (across_mm, along_mm)):
        raise InputError(f"the target's size must be above 0, not {across_mm} x {along_mm} mm")
    with open_scan(image, bit_depth) as scan:
        width_px, height_px = target_size_px(scan.read(0, scan.height)[..., 0])
    across, along = across_mm / width_px, along_mm / height_px
    print(f"# The target measures {width_px:.1f} x {height_px:.1f} px.")
    print(f"mm_per_px = {{ across = {across:.6g}, along = {along:.6g} }}")
