"""Keeps count of the pictures on disk, and deletes them in order of worth.

A shelf is one folder of a thousand panels' folders. The ledger holds each shelf's bytes and its
time of change, so only a shelf that something else has changed is ever counted again.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from inspection.results import Verdict
from service.panels import Origin
from service.store.database import Database

_PANELS_A_SHELF = 1000


class Worth(IntEnum):
    OK = 0
    OTHER = 1
    NG = 2
    """From the line only. The file of an upload exists elsewhere."""

    @classmethod
    def of(cls, origin: Origin, verdict: Verdict) -> "Worth":
        if verdict == Verdict.OK:
            return cls.OK
        return cls.NG if (origin, verdict) == ("line", Verdict.NG) else cls.OTHER


class _Shelf(NamedTuple):
    changed_ns: int
    bytes_by_worth: tuple[int, int, int]


_LEDGER = TypeAdapter(dict[int, _Shelf])


def panel_folder(evidence: Path, panel_id: int) -> Path:
    return evidence / str(panel_id // _PANELS_A_SHELF) / str(panel_id)


def numbered(folder: Path) -> dict[int, os.DirEntry[str]]:
    """The shelves of the evidence folder, or the panels of a shelf. All else is left alone."""
    try:
        with os.scandir(folder) as entries:
            return {
                int(entry.name): entry
                for entry in entries
                if entry.name.isdecimal() and entry.name == str(int(entry.name))
                if len(entry.name) < 16 and entry.is_dir(follow_symlinks=False)
            }
    except FileNotFoundError:
        return {}


class Shelves:
    """For one thread, though any may read `bytes_by_worth` and `uncounted`."""

    def __init__(self, folder: Path, database: Database) -> None:
        self._folder, self._database = folder, database
        self._ledger = folder / "ledger.json"
        try:
            self._shelves = _LEDGER.validate_json(self._ledger.read_bytes())
        except (OSError, ValidationError):
            self._shelves = {}
        self._saved = dict(self._shelves)
        self.bytes_by_worth = [
            sum(shelf.bytes_by_worth[worth] for shelf in self._shelves.values()) for worth in Worth
        ]
        self.uncounted: set[int] = set()

    def check(self) -> None:
        """Find the shelves that are new, changed or gone."""
        changed_ns = {n: entry.stat().st_mtime_ns for n, entry in numbered(self._folder).items()}
        for number, shelf in list(self._shelves.items()):
            if changed_ns.get(number) != shelf.changed_ns:
                self._set(number, None)
        self.uncounted = changed_ns.keys() - self._shelves.keys()

    def count_one(self) -> None:
        number, sizes = min(self.uncounted), [0] * len(Worth)
        try:
            for folder, worth in self._panels(number):
                sizes[worth] += _size(folder)
            self._set(number, sizes)
        finally:
            self.uncounted = self.uncounted - {number}

    @contextmanager
    def adding(self, panel_id: int, worth: Worth) -> Iterator[None]:
        """Around the writing of a panel's folder, which is counted in even if that fails."""
        number, folder = panel_id // _PANELS_A_SHELF, panel_folder(self._folder, panel_id)
        shelf = self._shelves.get(number)
        if (shelf and shelf.changed_ns) != self._changed_ns(number) or folder.exists():
            shutil.rmtree(folder, ignore_errors=True)  # Of a panel that a restore took back.
            self._set(number, None)
            self.uncounted = self.uncounted | {number}
        try:
            folder.mkdir(parents=True)
            yield
        finally:
            if number not in self.uncounted:
                self._change(number, worth, _size(folder))

    def delete(self, wanted_bytes: int, up_to: Worth) -> bool:
        """Delete from one shelf: the oldest panels of the least worth. False if there are none."""
        if self.uncounted:  # Pictures of less worth may be among them.
            up_to = Worth.OK
        stocked = (
            (worth, number)
            for worth in Worth
            if worth <= up_to and self.bytes_by_worth[worth]
            for number in sorted(self._shelves)
            if self._shelves[number].bytes_by_worth[worth]
        )
        if not (first := next(stocked, None)):
            return False
        (worth, number), freed = first, 0
        for folder in (folder for folder, its in self._panels(number) if its == worth):
            if freed >= wanted_bytes:
                break
            freed += _size(folder)
            shutil.rmtree(folder)
        else:
            freed = self._shelves[number].bytes_by_worth[worth]
        self._change(number, worth, -freed)
        if number in self._shelves and not any(self._shelves[number].bytes_by_worth):
            with suppress(OSError):
                (self._folder / str(number)).rmdir()
                self._set(number, None)
        return True

    def save(self) -> None:
        if self._shelves != self._saved:
            (partial := self._ledger.with_stem("partial")).write_bytes(
                _LEDGER.dump_json(self._shelves)
            )
            partial.replace(self._ledger)
            self._saved = dict(self._shelves)

    def _panels(self, number: int) -> list[tuple[str, Worth]]:
        """A shelf's folders, oldest first."""
        first = number * _PANELS_A_SHELF
        known = self._database.verdicts(first, first + _PANELS_A_SHELF - 1)
        return [
            (entry.path, Worth.of(*known[panel_id]) if panel_id in known else Worth.OTHER)
            for panel_id, entry in sorted(numbered(self._folder / str(number)).items())
        ]

    def _change(self, number: int, worth: Worth, by_bytes: int) -> None:
        shelf = self._shelves.get(number)
        sizes = list(shelf.bytes_by_worth) if shelf else [0] * len(Worth)
        sizes[worth] = max(sizes[worth] + by_bytes, 0)
        self._set(number, sizes)

    def _set(self, number: int, sizes: list[int] | None) -> None:
        totals = list(self.bytes_by_worth)
        if old := self._shelves.pop(number, None):
            totals = [total - size for total, size in zip(totals, old.bytes_by_worth, strict=True)]
        if sizes and (changed_ns := self._changed_ns(number)) is not None:
            self._shelves[number] = _Shelf(changed_ns, (sizes[0], sizes[1], sizes[2]))
            totals = [total + size for total, size in zip(totals, sizes, strict=True)]
        self.bytes_by_worth = totals

    def _changed_ns(self, number: int) -> int | None:
        try:
            return (self._folder / str(number)).stat().st_mtime_ns
        except FileNotFoundError:
            return None


def _size(folder: Path | str) -> int:
    """What a panel's folder takes of the disk, which is more than its small files hold."""
    try:
        with os.scandir(folder) as files:
            return 512 * (Path(folder).stat().st_blocks + sum(f.stat().st_blocks for f in files))
    except FileNotFoundError:
        return 0
