"""What a station says about itself."""

import math

from pydantic import Field

from inspection.records import Record
from inspection.results import Provenance
from service.station import Station


class Readiness(Record):
    ready: bool
    problems: tuple[str, ...]


class EvidenceState(Record):
    used_bytes: int
    budget_bytes: int | None
    counting: bool = Field(description="Whether `used_bytes` still lacks some older pictures.")
    hours_until_full: float | None = Field(description="Then the oldest OK pictures go.")
    hours_left: float | None = Field(description="Then others go too. Null before the first panel.")
    dropped: int = Field(description="Panels since the start whose pictures were not saved.")


class StationState(Readiness):
    name: str
    alarms: tuple[str, ...]
    budget_s: float
    line: Provenance
    timezone: str = Field(description="Of hours, shifts and days.")
    evidence: EvidenceState


def state_of(station: Station) -> StationState:
    problems, evidence = tuple(station.problems), station.evidence
    return StationState(
        ready=not problems,
        problems=problems,
        name=station.config.name,
        alarms=station.alarms,
        budget_s=station.config.budget_s,
        line=station.provenance,
        timezone=str(station.config.shifts.zone),
        evidence=EvidenceState(
            used_bytes=evidence.used_bytes,
            budget_bytes=evidence.budget_bytes,
            counting=evidence.counting,
            hours_until_full=_hours(evidence.seconds_until_full),
            hours_left=_hours(evidence.seconds_left),
            dropped=evidence.dropped,
        ),
    )


def _hours(seconds: float) -> float | None:
    return round(seconds / 3600, 2) if math.isfinite(seconds) else None
