"""The station's golden plates: which is awaited, and which have failed."""

import logging
import threading
import time
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from inspection.records import InputError, Record
from service.notices import Notice
from service.proof.plates import Check, GoldenPlate
from service.proof.saved import Saved

ARMED_S = 600

_log = logging.getLogger(__name__)
_MOST_PLATES, _KEPT_CHECKS = 200, 20


class UnknownPlateError(LookupError):
    """No golden plate has this name."""


class Listing(Record):
    plates: tuple[GoldenPlate, ...]
    armed: str | None = Field(description="The next plate on the line is taken for this one.")


class _Shelf(Record):
    format: Literal[1] = 1
    plates: dict[str, GoldenPlate] = Field(default_factory=dict)


class _Armed(NamedTuple):
    name: str
    since_s: float


class Golden:
    """Any thread may use it. What a person changes raises OSError if the disk refuses it."""

    def __init__(self, data_dir: Path) -> None:
        self.saved = Saved(data_dir / "golden.json", _Shelf())
        self._armed: _Armed | None = None
        self._arming = threading.Lock()
        self._running: str | None = None

    @property
    def armed(self) -> str | None:
        armed = self._armed
        return armed.name if armed and time.monotonic() < armed.since_s + ARMED_S else None

    @property
    def failed(self) -> list[GoldenPlate]:
        return [plate for plate in self.saved.value.plates.values() if plate.failed]

    @property
    def failure(self) -> str | None:
        for plate in self.failed:
            return ": ".join((f"golden plate {plate.name} failed", *plate.checks[0].reasons[:1]))
        return None

    @property
    def notices(self) -> list[Notice]:
        """While a check is armed, Ready is given again: the one plate that comes cannot be OK."""
        if name := self.armed:
            message = f"the next plate is taken for golden plate {name}"
            return [Notice(code="golden_armed", message=message, blocks=False)]
        if failure := self.failure:
            values: dict[str, float] = {"plates": len(self.failed)}
            return [Notice(code="golden_failed", message=failure, blocks=True, values=values)]
        return []

    def listing(self) -> Listing:
        """A check stays armed here until it has its result."""
        armed = self.armed or self._running
        return Listing(plates=tuple(self.saved.value.plates.values()), armed=armed)

    def plate(self, name: str) -> GoldenPlate:
        if plate := self.saved.value.plates.get(name):
            return plate
        raise UnknownPlateError(f"there is no golden plate {name!r}")

    def add(self, plate: GoldenPlate) -> None:
        """Raises InputError."""
        with self.saved.lock:
            plates = self.saved.value.plates
            for other in plates.values():
                if other.name == plate.name:
                    raise InputError(f"there is a golden plate {plate.name}; remove it first")
                if plate.part_id and other.part_id == plate.part_id:
                    raise InputError(f"golden plate {other.name} already has this part ID")
            if len(plates) >= _MOST_PLATES:
                raise InputError(f"a station keeps at most {_MOST_PLATES} golden plates")
            self.saved.commit(_Shelf(plates=plates | {plate.name: plate}))

    def remove(self, name: str) -> None:
        with self.saved.lock:
            failed, plates = self.plate(name).failed, self.saved.value.plates
            self.saved.commit(_Shelf(plates={n: p for n, p in plates.items() if n != name}))
        self.disarm(name)
        _log.warning("golden plate %s was removed%s", name, " after a failed check" * failed)

    def arm(self, name: str) -> None:
        with self._arming:
            self._armed = _Armed(self.plate(name).name, time.monotonic())

    def disarm(self, name: str) -> None:
        with self._arming:
            if self.armed == name:
                self._armed = None

    def claim(self, part_id: str | None, first_row_s: float) -> GoldenPlate | None:
        """The golden plate that a panel is, if any. Call `finish` once it is stored."""
        plates = self.saved.value.plates
        plate = next((p for p in plates.values() if part_id and p.part_id == part_id), None)
        with self._arming:
            if self.armed and self._armed and first_row_s >= self._armed.since_s:
                plate = plate or plates.get(self._armed.name)
            self._running = plate.name if plate else None
            if plate and plate.name == self.armed:
                self._armed = None
        return plate

    def note(self, plate: GoldenPlate, check: Check) -> None:
        """A check that was noted before is replaced."""
        with self.saved.lock:
            plates = self.saved.value.plates
            if (kept := plates.get(plate.name)) and kept.registered_at == plate.registered_at:
                checks = (check, *(old for old in kept.checks if old.at != check.at))
                kept = kept.model_copy(update={"checks": checks[:_KEPT_CHECKS]})
                self.saved.record(_Shelf(plates=plates | {plate.name: kept}))

    def finish(self) -> None:
        self._running = None
