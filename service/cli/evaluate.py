"""`aoi evaluate`"""

import json
from pathlib import Path
from typing import Annotated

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
    train_extra,
)

_FRESH_STREAM = 0x46524553


def evaluate(
    data: DataArgument,
    model: ModelOption = None,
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
        from training import evaluation
        from training.data import masks, simulated

    loaded = load_model(model)
    if data == SIMULATOR:
        if loaded.classes != simulated.SimulatedPlates.classes or loaded.card.channels != 1:
            raise InputError(
                "the simulator draws grey points and lines; this model has other classes"
            )
        scenes = simulated.simulated_tiles(tiles, (_FRESH_STREAM, seed))
    else:
        scenes = masks.read_scenes(
            masks.part_of(Path(data), "val"), loaded.card.channels, bit_depth
        )
    with Inspector(loaded, backend) as inspector:
        running = evaluation.run(inspector, scenes)
        outcomes = list(track(running, "Inspecting", console=Console(stderr=True), transient=True))
    classes = loaded.classes if data == SIMULATOR else masks.CLASSES
    summary = evaluation.summarise(outcomes, classes, loaded.card.thresholds.review)
    provenance = outcomes[0].result.provenance
    if as_json:
        print(json.dumps(summary.model_dump() | {"provenance": provenance.model_dump()}))
        return
    print(describe(provenance))
    print(
        f"mAP@0.5             {summary.map50} (COCO), {summary.map50_area} (area under the curve)"
    )
    print(f"mAP@0.5:0.95        {summary.map50_95}")
    print(f"defects found       {summary.defects_found} of {summary.defects}")
    print(f"false defects       {summary.false_defects}")
    print(f"bad images caught   {summary.bad_images_caught} of {summary.bad_images}")
    print(f"good images passed  {summary.good_images_passed} of {summary.good_images}")
    print(f"images with ERROR   {summary.error_images} of {summary.images}")
