"""`aoi evaluate`"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from inspection.records import InputError
from service.cli.terminal import (
    SIMULATOR,
    BackendOption,
    BitDepthOption,
    DataArgument,
    JsonOption,
    ModelOption,
    describe,
    printable,
    train_extra,
)

if TYPE_CHECKING:
    from training.data.scenes import Scene
    from training.evaluation.assessment import Assessment, Flip

_FRESH_STREAM = 0x46524553


class _Images(NamedTuple):
    name: str
    classes: tuple[str, ...]
    size: int
    scenes: Callable[[int], Iterable["Scene"]]
    """From the number of channels that a model takes."""
    notes: tuple[str, ...]


def evaluate(
    data: DataArgument,
    model: ModelOption = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", dir_okay=False, help="Write a report with pictures."),
    ] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another model folder, to compare with.")
    ] = None,
    backend: BackendOption = "auto",
    tiles: Annotated[int, typer.Option(min=1, help="How many the simulator draws.")] = 600,
    seed: Annotated[int, typer.Option(min=0, help="Of the simulator.")] = 0,
    bit_depth: BitDepthOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a model on labelled images: a folder's `val` part if it has one, else all of it."""
    from rich.console import Console
    from rich.progress import track

    from engines.model import load_model
    from engines.pipeline import Inspector

    with train_extra():
        from training.evaluation.assessment import flips
        from training.evaluation.naming import match_classes
        from training.evaluation.report import Report
        from training.evaluation.trial import try_model

    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        raise InputError(f"--report must name an .html file in a folder that exists, not {report}")
    models = [load_model(model), *([load_model(against)] if against else [])]
    images = _simulated(tiles, seed) if data == SIMULATOR else _in_folder(Path(data), bit_depth)
    namings = [match_classes(images.classes, loaded.classes) for loaded in models]
    reports = []
    for loaded, naming in zip(models, namings, strict=True):
        scenes, console = images.scenes(loaded.card.channels), Console(stderr=True)
        with Inspector(loaded, backend) as inspector:
            shown = track(
                scenes,
                "Inspecting",
                images.size,
                console=console,
                transient=True,
                refresh_per_second=2,
            )
            reports.append(Report(try_model(inspector, shown, naming)))
    ours, other = reports[0], reports[1] if against else None
    flipped = flips(ours.trial, other.trial) if other else []
    notes = [*images.notes, *ours.cautions()]
    if other:
        notes += [f"The other model: {note}" for note in other.cautions() if note not in notes]

    if as_json:
        figures = ours.figures.model_dump() | {"notes": notes}
        if other:
            figures["against"] = other.figures.model_dump()
            figures["flips"] = [flip.model_dump() for flip in flipped]
        print(json.dumps(figures))
    else:
        lines = [*_lines(ours.figures), *(_comparison(other.figures, flipped) if other else ())]
        print(*map(printable, lines), sep="\n")
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    if report:
        report.write_text(ours.html(images.name, notes, other), "utf-8")


def _simulated(tiles: int, seed: int) -> _Images:
    from training.data.simulated import SimulatedPlates, simulated_tiles

    def scenes(channels: int) -> Iterator["Scene"]:
        for number, scene in enumerate(simulated_tiles(tiles, (_FRESH_STREAM, seed)), start=1):
            yield replace(scene, pixels=scene.pixels.repeat(channels, 2), name=f"tile {number}")

    notes = ("The images are simulated.",)
    return _Images(SIMULATOR, SimulatedPlates.classes, tiles, scenes, notes)


def _in_folder(folder: Path, bit_depth: int | None) -> _Images:
    from training.data.catalog import read_catalog

    catalog = read_catalog(folder, bit_depth, "evaluation")
    samples, part = catalog.evaluation, catalog.evaluation_part
    unsplit = (
        "The folder has no val part, so all its images were used. "
        "If the model learned from any of them, these figures are too good."
    )
    return _Images(
        f"{catalog.name} ({part})" if part else catalog.name,
        catalog.classes,
        len(samples),
        lambda channels: (sample.scene(channels) for sample in samples),
        tuple(filter(None, (catalog.caution(), None if part else unsplit))),
    )


def _lines(figures: "Assessment") -> Iterator[str]:
    from training.evaluation.report import figure

    yield describe(figures.provenance)
    screen, pixels, overall = figures.screen, figures.pixels, figures.overall
    rows = {
        "mAP@0.5": f"{figures.map50} (COCO), {figures.map50_area} (area under the curve)",
        "mAP@0.5:0.95": figures.map50_95,
        "defects found": f"{figures.defects_found} of {figures.defects}",
        "false defects": figures.false_defects,
        "bad images caught": f"{figures.bad_images_caught} of {figures.bad_images}",
        "good images passed": f"{figures.good_images_passed} of {figures.good_images}",
        "images with ERROR": f"{figures.error_images} of {figures.images}",
        "escapes": figures.escapes,
        "false rejects": figures.false_rejects,
        "screen": f"saved {figure(screen.tiles_saved)}% of {screen.tiles} tiles, lost "
        f"{screen.defects_lost} defects, changed {screen.verdicts_changed} verdicts"
        if screen
        else "not in use",
        "pixels": pixels and f"IoU {figure(pixels.iou)}%, F1 {figure(pixels.f1)}%",
    }
    yield from (f"{name:20}{value}" for name, value in rows.items() if value is not None)
    yield ""
    yield "  labels  AP@0.5  precision  recall      F1  class"
    for row in (*figures.classes, overall) if figures.classes[1:] else figures.classes:
        ap, precision, recall, f1 = map(figure, (row.ap50, row.precision, row.recall, row.f1))
        yield f"{row.labels:8}{ap:>8}{precision:>11}{recall:>8}{f1:>8}  {row.name}"


def _comparison(other: "Assessment", flips: list["Flip"]) -> Iterator[str]:
    yield from ("", "Against:", *_lines(other), "", f"Panels whose verdict differs: {len(flips)}")
    for flip in flips:
        change = {True: "better", False: "worse", None: ""}[flip.better]
        yield f"{change:8}{flip.verdict:6} against {flip.against:8}{flip.panel}"
