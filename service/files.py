"""Inspects an image file, for the command line and for uploads."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from camera.files.reader import FileRows
from engines.pipeline import Inspection, Inspector, Options
from engines.workers import in_order
from inspection.recipes import Recipe
from inspection.records import InputError
from inspection.results import Fault

_SMALL_BYTES = 8 << 20


def inspect_file(
    inspector: Inspector, path: Path, recipe: Recipe, options: Options, bit_depth: int | None = None
) -> Inspection:
    """A file that cannot be read gives ERROR. The result's seconds include reading it."""
    started_s = time.monotonic()
    try:
        rows = FileRows(path, inspector.model.card.channels, bit_depth or recipe.bit_depth)
    except InputError as error:
        inspection = inspector.refusal(Fault(code="bad_input", message=str(error)), recipe, options)
    else:
        with rows:
            inspection = inspector.inspect(rows, recipe, options)
    seconds = round(time.monotonic() - started_s, 4)
    return replace(inspection, result=inspection.result.model_copy(update={"seconds": seconds}))


def inspect_files(
    inspector: Inspector,
    paths: Iterable[Path],
    recipe: Recipe,
    options: Options,
    bit_depth: int | None = None,
) -> Iterator[Inspection]:
    """Inspections in the order of `paths`. Small files overlap, to keep all cores busy."""
    job = partial(inspect_file, inspector, recipe=recipe, options=options, bit_depth=bit_depth)
    return in_order(job, paths, inspector.threads + 1, _is_small)


def _is_small(path: Path) -> bool:
    try:
        return path.stat().st_size <= _SMALL_BYTES
    except (OSError, ValueError):
        return True
