"""A folder of images and labels, in any known form, as samples to learn from and to test on."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from inspection.records import InputError
from training.data import splitting
from training.data.duplicates import pooled, same_parts
from training.data.forms.labels import MAX_CLASSES, UNNAMED_CLASS, Entry, Labels
from training.data.forms.recognition import UNLABELLED, read_labels
from training.data.forms.tree import Part, Tree, folded
from training.data.pixel_store import PixelStore
from training.data.problems import Problem, Problems, shown
from training.data.samples import Sample, SampleReader

__all__ = ["Catalog", "Problem", "Sample", "read_catalog"]

Use = Literal["training", "evaluation", "both", "check"]

_MOST_THREADS = 8


@dataclass(frozen=True)
class Catalog:
    name: str
    form: str
    classes: tuple[str, ...]
    """A mark's `kind` counts in these. Match them to a model's by name."""
    channels: int
    problems: tuple[Problem, ...]
    learn: tuple[Sample, ...]
    held_out: tuple[Sample, ...]
    """Cut from the training part, for calibration. Any prefix is a fair mix."""
    evaluation: tuple[Sample, ...]
    evaluation_part: Part | None
    """None when the folder is not split, so that `evaluation` holds the training images too."""
    unused: tuple[Sample, ...]
    """For a check: the `test` part of a folder that has `val` too."""
    left_out: int
    """Images that were asked for, and that a problem keeps out."""
    difficult: int
    """Objects that Pascal VOC flags so. They are treated like any other."""

    def caution(self) -> str | None:
        """One line for a command to print, if anything was left out or interpreted."""
        if not (grave := [problem for problem in self.problems if problem.severity != "note"]):
            return None
        return (
            f"Problems in the data: {len(grave)}; images left out: {self.left_out}. "
            f"`aoi data check` lists them all. The first: {grave[0]}"
        )


def read_catalog(folder: Path, bit_depth: int | None = None, use: Use = "both") -> Catalog:
    """Samples that `use` does not need are not given. Those of a check have no pixels.

    Raises InputError if most of the images cannot be used, except in a check.
    """
    root = Path(os.path.abspath(folder))  # noqa: PTH100 (A link's own name is the set's name.)
    problems = Problems(root)
    labels = read_labels(Tree(root, problems))
    entries = [labels.entries[image] for image in sorted(labels.entries)]
    tested = _settle_parts(entries, labels)
    classes = _classes(labels)
    reader = SampleReader(labels, {name: kind for kind, name in enumerate(classes)}, bit_depth)
    trains, evaluates = use != "evaluation", use != "training"

    def wanted(item: Entry | Sample) -> bool:
        for_training = trains and item.part in ("train", None)
        return for_training or (evaluates and tested in (item.part, None)) or use == "check"

    # Training looks at the other parts too, but only to know their duplicates.
    readable = [entry for entry in entries if not entry.broken and (trains or wanted(entry))]
    store = None if use == "check" else PixelStore()
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_THREADS)) as pool:
        read = pool.map(lambda e: reader.read(e, store if wanted(e) else None), readable)
        samples = pooled([sample for sample in read if sample])
    usable = [sample for sample in samples if wanted(sample)]
    asked = [entry for entry in entries if wanted(entry)]
    # Many images that nobody has labelled yet do not spoil those that somebody has.
    meant = [entry for entry in asked if not (entry.broken and entry.form == UNLABELLED)]
    if use != "check" and not asked:
        raise InputError(f"{folder} has only val and test parts, which are never learned from")
    if use != "check" and (not usable or len(usable) < len(meant) / 2):
        raise InputError(
            f"only {len(usable)} of the {len(asked)} images in {folder} can be used; "
            f"`aoi data check` lists why. The first: {problems.listed()[0]}"
        )
    learn, held_out, leaked = _split(samples, root, problems) if trains else ([], [], 0)
    if use == "training" and not learn:
        raise InputError(
            f"{folder} leaves no image to learn from; `aoi data check` lists why. "
            f"The first: {problems.listed()[0]}"
        )
    forms = sorted({entry.form for entry in entries} - {UNLABELLED})
    return Catalog(
        name=shown(root.name),
        form=", ".join(forms) or UNLABELLED,
        classes=classes,
        channels=3 if any(sample.picture.colour for sample in learn + held_out or usable) else 1,
        problems=problems.listed(),
        learn=tuple(learn),
        held_out=tuple(held_out),
        evaluation=tuple(s for s in usable if evaluates and tested in (s.part, None)),
        evaluation_part=tested,
        unused=tuple(s for s in usable if s.part == "test" != tested),
        left_out=len(asked) - len(usable) + leaked,
        difficult=sum(figure.difficult for entry in asked for figure in entry.figures),
    )


def _settle_parts(entries: Sequence[Entry], labels: Labels) -> Part | None:
    """The part to evaluate on. A folder that holds one part alone is not split."""
    if len(parts := {entry.part for entry in entries}) == 1:
        if parts & {"val", "test"}:
            message = f"{entries[0].part} is its only part, so it counts as not split"
            labels.problems.add("warning", labels.tree.folder, message)
        for entry in entries:
            entry.part = None
    # A part that cannot be used still keeps the training images out of the evaluation.
    usable = {entry.part for entry in entries if not entry.broken} & {"val", "test"}
    present = usable or {entry.part for entry in entries}
    return "val" if "val" in present else "test" if "test" in present else None


def _classes(labels: Labels) -> tuple[str, ...]:
    """From all parts, so that training and evaluation agree."""
    entries = labels.entries.values()
    used = {figure.name for entry in entries for figure in entry.figures}
    used |= {name for e in entries if not labels.tree.is_good(e.image) for name, _ in e.masks}
    classes = (*labels.declared, *sorted(used - set(labels.declared), key=_in_number_order))
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{labels.tree.folder} has more than {MAX_CLASSES} classes")
    spellings = defaultdict(list)
    for name in classes:
        spellings[folded(name)].append(name)
    for names in (names for names in spellings.values() if len(names) > 1):
        message = f"the classes {' and '.join(names)} differ only in letter case"
        labels.problems.add("warning", labels.tree.folder, message)
    return classes or (UNNAMED_CLASS,)


def _in_number_order(name: str) -> tuple[str, int, str]:
    return name.rstrip("0123456789"), len(name), name


def _split(
    samples: Sequence[Sample], root: Path, problems: Problems
) -> tuple[list[Sample], list[Sample], int]:
    """What is learned, what is held out, and how many training images are duplicates."""
    groups, dropped = [], 0
    for group in same_parts(samples):
        tested = next((s for s in group if s.part in ("val", "test")), None)
        copies: dict[bytes, Sample] = {}
        # Of exact copies, the one with the most labels counts.
        for sample in sorted(group, key=lambda s: (s.picture.digest, -len(s.marks))):
            if sample.part in ("val", "test"):
                continue
            if (twin := tested or copies.setdefault(sample.picture.digest, sample)) is not sample:
                same = twin.picture.digest == sample.picture.digest
                relation = "it is a copy of" if same else "it seems to show the same part as"
                message = f"{relation} {twin.name}, so it is not learned from"
                problems.add("warning", root / sample.name, message)
                dropped += 1
        if copies:
            groups.append(list(copies.values()))
    groups = splitting.by_lot(groups)
    if splitting.too_few(groups):
        blocks = [block for group in groups for block in splitting.in_blocks(group)]
        if len(blocks) > len(groups):
            message = "there are too few frames to hold one out, so blocks of them are held out"
            problems.add("warning", root, f"{message}; figures from those will be too good")
        groups = blocks
    return *splitting.hold_out(groups), dropped
