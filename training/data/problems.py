"""What is wrong or odd in a data set, by file and line."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from inspection.records import InputError, Record

Severity = Literal["error", "warning", "note"]
"""An error is a file that cannot be used. A warning is something that was left out or had to be
interpreted. A note is a quirk that changes nothing."""

MOST_IN_ONE_FILE = 1000
_END_CHARACTERS = 300


class Place(NamedTuple):
    file: Path
    line: int | None = None


class LabelError(InputError):
    def __init__(self, message: str, place: Place) -> None:
        super().__init__(message)
        self.place = place


class Problem(Record):
    severity: Severity
    file: str
    """Relative to the data's folder."""
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"


class Problems:
    """Collects them, from any thread."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._found: dict[tuple[Severity, Path], set[Problem]] = {}

    def add(self, severity: Severity, place: Place | Path, message: str) -> None:
        file, line = place if isinstance(place, Place) else (place, None)
        found = self._found.setdefault((severity, file), set())
        if len(found) > MOST_IN_ONE_FILE:
            return
        if len(found) == MOST_IN_ONE_FILE:
            line, message = None, f"only its first {MOST_IN_ONE_FILE} {severity}s are listed"
        if len(message) > 2 * _END_CHARACTERS:  # It quotes the file.
            message = f"{message[:_END_CHARACTERS]}...{message[-_END_CHARACTERS:]}"
        name = file.relative_to(self._folder) if file.is_relative_to(self._folder) else file
        found.add(Problem(severity=severity, file=shown(name), line=line, message=shown(message)))

    @contextmanager
    def caught(self, place: Place | Path, outcome: str) -> Iterator[None]:
        """Turns an InputError into an error here, or at the place that it names."""
        try:
            yield
        except InputError as error:
            where = error.place if isinstance(error, LabelError) else place
            self.add("error", where, f"{error}; {outcome}")

    def listed(self) -> tuple[Problem, ...]:
        """The gravest first."""
        rank = {"error": 0, "warning": 1, "note": 2}
        found = chain.from_iterable(self._found.values())
        return tuple(
            sorted(found, key=lambda p: (rank[p.severity], p.file, p.line or 0, p.message))
        )


def shown(text: Path | str) -> str:
    """Text that can be written as UTF-8, even from a file name that is not."""
    return str(text).encode(errors="backslashreplace").decode()
