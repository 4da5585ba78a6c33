"""Chooses among images of one name. A set may have thousands, each in a folder of its own."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Candidate(NamedTuple):
    image: Path
    name: str
    folders: frozenset[str]
    in_part: bool
    """Whether it is in the label's part, which counts as one more folder in common."""


class Namesakes:
    def __init__(self, candidates: Iterable[Candidate]) -> None:
        self._all = list(candidates)
        self._in_folder: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in self._all:
            for folder in candidate.folders:
                self._in_folder[folder].append(candidate)
        self._names = {candidate.name for candidate in self._all}
        self._any_in_part = any(candidate.in_part for candidate in self._all)
        self._known: dict[tuple[frozenset[str], str], list[Path]] = {}

    def likeliest(self, folders: Iterable[str], name: str) -> list[Path]:
        """The one that shares most of the folders, or two that are equally likely."""
        if len(self._all) < 2:
            return [candidate.image for candidate in self._all]
        hints = frozenset(folder for folder in folders if folder in self._in_folder)
        if (key := (hints, name if name in self._names else "")) not in self._known:
            self._known[key] = self._search(*key)
        return self._known[key]

    def _search(self, hints: frozenset[str], name: str) -> list[Path]:
        """The rarest folders first, until no image outside them could share as many."""
        groups = sorted((self._in_folder[folder] for folder in hints), key=len)
        likeness: dict[Path, tuple[int, bool, int]] = {}
        for searched, group in enumerate((*groups, self._all), 1):
            for image, own_name, folders, in_part in group:
                shared = len(folders & hints) + in_part
                likeness[image] = shared, own_name == name, -len(folders - hints)
            if max(likeness.values())[0] > len(hints) - searched + self._any_in_part:
                break
        best = max(likeness.values())
        return heapq.nlargest(2, (image for image in likeness if likeness[image] == best))[::-1]
