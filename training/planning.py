"""Turns what the user asked for into every choice of a run."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from engines.card import Build
from engines.model import Model, load_model
from inspection.records import InputError, Record
from networks.architectures import ARCHITECTURES
from networks.detector import Blueprint
from training.anchors import fit_anchors
from training.data.dataset import Dataset
from training.data.scenes import Mark
from training.machine import Machine
from training.schedules import ScheduleName
from training.screening import LEAST_DEFECTS, clean_tiles, evidence

_FULL_WIDTH_FROM_CORE_MINUTES = 400
_FULL_WIDTH_FROM_GPU_MINUTES = 2
_NARROW_WIDTH = 0.25
_MARKS_SURVEYED, _MOST_DRAWS = 800, 600
_LEAST_CLEAN_SHARE = 0.3
_SCREEN_SHARE, _OUTLINER_SHARE = 0.3, 0.1


class Order(Record):
    """What the user asked for. It must be the same for a run to resume."""

    data: str
    """The fingerprint of the data set."""
    architecture: str | None = None
    width: float | None = None
    schedule: ScheduleName = "fast"
    seed: int = 0
    steps: int | None = None
    start_from: Path | None = None
    from_scratch: bool = False
    detector_only: bool = False
    label_dilation_px: int = 0


class Plan(Record):
    order: Order
    architecture: str
    build: Build
    outlined: bool
    """Whether labels give pixels. From mere boxes, no outline can be learned."""
    shares: dict[str, float]
    """Of the training time, for each network that learns."""
    why_dense: str | None


def make_plan(order: Order, data: Dataset, minutes: float, machine: Machine) -> Plan:
    start = load_model(order.start_from) if order.start_from else None
    if start and order.from_scratch:
        raise InputError("give --from or --from-scratch, not both")
    roomy = (
        minutes >= _FULL_WIDTH_FROM_GPU_MINUTES
        if machine.on_gpu
        else minutes * machine.cores * machine.processes >= _FULL_WIDTH_FROM_CORE_MINUTES
    )
    usual = "ayolov5s" if roomy or data.name == "simulator" else "ayolov5n"
    name = order.architecture or (start.card.architecture if start else usual)
    if name not in ARCHITECTURES:
        raise InputError(f"there is no --arch {name}; use {', '.join(ARCHITECTURES)}")
    architecture, marks = ARCHITECTURES[name], list(itertools.islice(_marks(data), _MARKS_SURVEYED))
    if not marks:
        raise InputError(
            f"no defect can be seen in {data.name}: its images are blank, or too small"
        )

    theirs = (start.card.build or Build()) if start and start.card.architecture == name else None
    width = order.width or (theirs and theirs.width) or architecture.width
    boxes_wh = np.array([(m.box_xyxy.width, m.box_xyxy.height) for m in marks], np.float64)
    counts = architecture.anchor_counts
    anchors = fit_anchors(boxes_wh.clip(min=8), counts) if counts else None
    if start and theirs and same_task(start, data) and theirs.shrink == data.shrink:
        anchors = theirs.anchors
    build = Build(
        width=width or (1 if roomy else _NARROW_WIDTH), shrink=data.shrink, anchors=anchors
    )

    outlined, why_dense = 2 * sum(not mark.boxed for mark in marks) > len(marks), _why_dense(data)
    build_blueprint = Blueprint(data.channels, len(data.classes), **dict(build))
    segments = architecture.build(build_blueprint).outliner() is not None
    shares = {
        "screen": _SCREEN_SHARE * (not why_dense),
        "outliner": _OUTLINER_SHARE * (outlined and not segments),
    }
    shares = {} if order.detector_only else {k: share for k, share in shares.items() if share}
    shares["detector"] = 1 - sum(shares.values())
    return Plan(
        order=order,
        architecture=name,
        build=build,
        outlined=outlined or segments,
        shares=shares,
        why_dense=why_dense,
    )


def same_task(model: Model, data: Dataset) -> bool:
    return (model.classes, model.card.channels) == (data.classes, data.channels)


def describe(plan: Plan, data: Dataset) -> Iterator[str]:
    build = plan.build
    yield f"Classes: {', '.join(data.classes)}; {'colour' if data.channels == 3 else 'grey'}."
    if data.painted_only:
        yield "No image has a labelled defect, so it learns from synthetic ones painted on them."
    seen = "at full size" if build.shrink == 1 else f"at 1/{build.shrink} of their size"
    yield f"Tiles of {data.tile_px} px, seen {seen}; training windows from {data.crop_px} px."
    yield f"Network: {plan.architecture} at width {build.width:g}; schedule: {plan.order.schedule}."
    if build.anchors:
        sizes = (f"{w:.0f}x{h:.0f}" for level in build.anchors for w, h in level)
        yield f"Anchors: {' '.join(sizes)}."
    yield f"Time: {', '.join(f'{name} {share:.0%}' for name, share in plan.shares.items())}."


def _marks(data: Dataset) -> Iterator[Mark]:
    """As the detector will meet them in whole tiles."""
    rng = np.random.default_rng(0)
    for _ in range(_MOST_DRAWS):
        yield from (m for m in data.draw(data.tile_px, data.tile_px, 10, rng).marks if m.required)


def _why_dense(data: Dataset) -> str | None:
    """Why a screen is not worth its training time, if it is not."""
    clean, defects = list[bool](), 0
    for scene in data.held_out():
        clean += clean_tiles(scene, data.tile_px)
        if (defects := defects + len(evidence(scene))) >= LEAST_DEFECTS:
            break
    if (share := np.mean(clean)) < _LEAST_CLEAN_SHARE:
        return f"only {share:.0%} of the held-out tiles are clean, so a screen would save little"
    if defects < LEAST_DEFECTS:
        return f"only {defects} held-out defects; a screen needs {LEAST_DEFECTS}"
    return "a screen cannot be proven on synthetic defects" if data.painted_only else None
