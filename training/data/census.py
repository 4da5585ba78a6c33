"""The counts and sizes of a catalog."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median_low

from inspection.records import Record
from training.data.catalog import Catalog, Problem, Sample
from training.data.forms.labels import UNNAMED_CLASS

_FEW_DEFECTS = 10


class Spread(Record):
    least: int
    median: int
    most: int


class Counts(Record):
    images: int
    good_images: int
    defects: dict[str, int]


class Census(Record):
    name: str
    form: str
    classes: tuple[str, ...]
    channels: int
    parts: dict[str, Counts]
    evaluation_part: str | None
    image_size_px: tuple[Spread, Spread] | None
    """Width and height."""
    defect_size_px: dict[str, tuple[Spread, Spread]]
    difficult: int
    crowds: int
    left_out: int
    problems: tuple[Problem, ...]


def take_census(catalog: Catalog) -> Census:
    parts = {"learn": catalog.learn, "held_out": catalog.held_out, "evaluation": catalog.evaluation}
    parts |= {"test": catalog.unused} if catalog.unused else {}
    counts = {name: _counts(samples, catalog.classes) for name, samples in parts.items()}
    split = catalog.evaluation_part is not None
    samples = [s for part in parts.values() for s in part] if split else catalog.evaluation
    sizes = defaultdict(list)
    for mark in (mark for sample in samples for mark in sample.marks):
        sizes[catalog.classes[mark.kind]].append((mark.box_xyxy.width, mark.box_xyxy.height))
    rare = [
        Problem(
            severity="note",
            file=".",
            line=None,
            message=f"the class {name} has few examples to learn from: {count}",
        )
        for name, count in counts["learn"].defects.items()
        if count < _FEW_DEFECTS and (sizes or name != UNNAMED_CLASS)
    ]
    return Census(
        name=catalog.name,
        form=catalog.form,
        classes=catalog.classes,
        channels=catalog.channels,
        parts=counts,
        evaluation_part=catalog.evaluation_part,
        image_size_px=_spreads([(s.width, s.height) for s in samples]) if samples else None,
        defect_size_px={name: _spreads(found) for name, found in sizes.items()},
        difficult=catalog.difficult,
        crowds=sum(not mark.rated for sample in samples for mark in sample.marks),
        left_out=catalog.left_out,
        problems=(*catalog.problems, *rare),
    )


def _counts(samples: Sequence[Sample], classes: Sequence[str]) -> Counts:
    kinds = Counter(mark.kind for sample in samples for mark in sample.marks)
    return Counts(
        images=len(samples),
        good_images=sum(not sample.marks for sample in samples),
        defects={name: kinds[kind] for kind, name in enumerate(classes)},
    )


def _spreads(sizes_wh: Sequence[tuple[int, int]]) -> tuple[Spread, Spread]:
    across, down = (
        Spread(least=min(side), median=median_low(side), most=max(side))
        for side in zip(*sizes_wh, strict=True)
    )
    return across, down
