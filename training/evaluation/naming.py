"""Pairs a data set's classes with a model's, by name."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspection.records import InputError
from training.data.scenes import Scene

CLASSLESS = ("defect",)


@dataclass(frozen=True)
class Naming:
    classes: tuple[str, ...]
    """What is scored: the model's classes, then those that only the labels have."""
    kinds: tuple[int, ...]
    """For each class of the data, its place in `classes`."""
    unknown: tuple[str, ...] = ()
    """The classes that only the labels have."""

    @property
    def blind(self) -> bool:
        return self.classes == CLASSLESS

    def relabelled(self, scene: Scene) -> Scene:
        marks = tuple(replace(mark, kind=self.kinds[mark.kind]) for mark in scene.marks)
        return replace(scene, marks=marks)


def match_classes(labelled: Sequence[str], known: Sequence[str]) -> Naming:
    """Letter case, spaces, hyphens and underscores do not count, unless they tell classes apart.

    If either side has only the class `defect`, classes are not scored.
    """
    if any(tuple(map(_plain, names)) == CLASSLESS for names in (labelled, known)):
        return Naming(CLASSLESS, (0,) * len(labelled))
    plain = [_plain(name) for name in known]
    names = [
        known[plain.index(_plain(name))] if plain.count(_plain(name)) == 1 else name
        for name in labelled
    ]
    unknown = tuple(dict.fromkeys(name for name in names if name not in known))
    if names and set(names).isdisjoint(known):
        raise InputError(
            f"the labels and the model have no class in common: the labels have "
            f"{', '.join(labelled)}, and the model has {', '.join(known)}"
        )
    classes = (*known, *unknown)
    return Naming(classes, tuple(map(classes.index, names)), unknown)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
