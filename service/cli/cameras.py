"""`aoi cameras` and `aoi grab`"""

import json
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from inspection.records import InputError, explain
from service.cli.terminal import JsonOption, printable

if TYPE_CHECKING:
    from camera.genicam.settings import Connection

_LOSSLESS = (".tif", ".tiff", ".png", ".pgm", ".bmp")

CtiOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The vendor's GenTL producer, a .cti file.")
]
DeviceOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A serial number, ID or name.", show_default="the first"),
]


def cameras(
    cti: CtiOption = None,
    device: DeviceOption = None,
    features: Annotated[
        bool, typer.Option("--features", help="List one camera's features instead.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the cameras of a producer, or of all in GENICAM_GENTL64_PATH."""
    from camera.genicam.devices import installed_producers, list_devices, open_device
    from camera.genicam.features import Features

    producers = [cti] if cti else installed_producers()
    if not producers:
        raise InputError("GENICAM_GENTL64_PATH holds no producer: give the vendor's with --cti")
    if features and len(producers) > 1:
        raise InputError(f"choose a producer with --cti: {', '.join(map(str, producers))}")
    rows: list[dict[str, Any]]
    if features:
        with open_device(producers[0], device) as acquirer:
            keys = "module", "name", "value", "takes"
            rows = [dict(zip(keys, row, strict=True)) for row in Features(acquirer).listing()]
    else:
        rows = [
            found.model_dump() | {"cti": str(producer)}
            for producer in producers
            for found in list_devices(producer)
            if not device or found.is_called(device)
        ]
    if not rows:
        raise InputError("no camera was found: check its power and its cable")
    if as_json:
        print(*map(json.dumps, rows), sep="\n")
        return
    lines = [list(rows[0]), *([printable(cell or "-") for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def grab(
    out: Annotated[Path, typer.Option(metavar="IMAGE", help="An 8-bit TIFF, PNG, PGM or BMP.")],
    rows: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows to take.")],
    cti: CtiOption = None,
    device: DeviceOption = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Use this station's camera, features and flat field."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="[MODULE.]NAME[=VALUE]", help="Write a feature, after all others."
        ),
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Leave out the flat field.")] = False,
    timeout: Annotated[
        float, typer.Option(min=0.01, metavar="S", help="The longest wait for rows, in seconds.")
    ] = 30,
) -> None:
    """Save a camera's next rows as an image. Fails if any is lost."""
    from PIL import Image

    from camera.genicam.grab import grab as grab_rows

    if out.suffix.lower() not in _LOSSLESS:
        raise InputError(f"--out must end in one of {', '.join(_LOSSLESS)}, not {out.name}")
    if not out.parent.is_dir():
        raise InputError(f"the folder {out.parent} does not exist")
    values = _camera_of(config) if config else {}
    values |= {key: value for key, value in (("cti", cti), ("device", device)) if value}
    values["features"] = (*values.get("features", ()), *map(_feature, settings or ()))
    if raw:
        values["flat_field"] = None
    image = grab_rows(_connection(values), rows, timeout, values.get("framing") == "software")
    Image.fromarray(image).save(out)
    print(printable(f"Wrote {out}: {image.shape[1]} x {rows} px, mean level {image.mean():.0f}"))


def _camera_of(path: Path) -> dict[str, Any]:
    from service.config import load_config

    camera = load_config(path).camera
    if camera is None or camera.kind != "genicam":
        raise InputError(f'{path} has no camera of kind = "genicam"')
    return camera.model_dump()


def _connection(values: dict[str, Any]) -> "Connection":
    from camera.genicam.settings import Connection

    if "cti" not in values:
        raise InputError("give the camera's producer with --cti, or a station's file with --config")
    try:
        return Connection(**{key: values[key] for key in values.keys() & Connection.model_fields})
    except ValidationError as error:
        raise InputError(explain(error)) from error


def _feature(setting: str) -> dict[str, Any]:
    """A value is read as in TOML, but text needs no quotes."""
    key, equals, text = setting.partition("=")
    module, _, name = key.strip().rpartition(".")
    value = text if equals else None
    with suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {text}")["value"]
    return {"module": module or "camera", "name": name, "value": value}
