"""What a station says about itself."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import Field

from inspection.records import Record
from inspection.results import Provenance
from service.notices import Notice
from service.station import Station
from service.trends import Trends

_NG_RUN, _ERROR_RUN, _REPEATS = 5, 3, 4
"""As in the Prometheus rules."""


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
    notices: tuple[Notice, ...] = Field(
        description="`problems` and `alarms` with their codes, and what the last panels show."
    )
    now: datetime
    camera: bool = Field(description="False for a station that takes only uploads.")
    budget_s: float
    line: Provenance
    timezone: str = Field(description="Of hours, shifts and days.")
    evidence: EvidenceState


def state_of(station: Station) -> StationState:
    notices, evidence = station.notices, station.evidence
    problems = tuple(notice.message for notice in notices if notice.blocks)
    return StationState(
        ready=not problems,
        problems=problems,
        name=station.config.name,
        alarms=tuple(notice.message for notice in notices if not notice.blocks),
        notices=(*notices, *_of_last_panels(station.metrics.trends)),
        now=datetime.now(UTC),
        camera=bool(station.config.camera),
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


def _of_last_panels(trends: Trends) -> Iterator[Notice]:
    def alarm(code: str, message: str, **values: float) -> Notice:
        return Notice(code=code, message=message.format(**values), blocks=False, values=values)

    if (panels := trends.consecutive_errors) >= _ERROR_RUN:
        yield alarm("error_run", "{panels} plates in a row could not be inspected", panels=panels)
    if (panels := trends.consecutive_ng) >= _NG_RUN:
        yield alarm("ng_run", "{panels} NGs since the last OK", panels=panels)
    if (repeat := trends.repeat).panels >= _REPEATS:
        place = {"across": round(100 * repeat.across), "along": round(100 * repeat.along)}
        message = "{panels} recent plates have a defect at one place"
        yield alarm("repeat", message, panels=repeat.panels, **place)


def _hours(seconds: float) -> float | None:
    return round(seconds / 3600, 2) if math.isfinite(seconds) else None
