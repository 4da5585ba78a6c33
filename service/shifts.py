"""The plant's clock: its time zone, and where its hours, shifts and days begin."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from itertools import count, pairwise
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal
from pydantic import Field, field_validator

from inspection.records import Record

Unit = Literal["hour", "shift", "day"]
_USUAL = {"early": time(6), "late": time(14), "night": time(22)}


class Period(NamedTuple):
    name: str
    since: datetime
    until: datetime


class Shifts(Record):
    timezone: str | None = None
    """An IANA name. None is the machine's zone."""
    starts: dict[str, time] = Field(_USUAL, min_length=1, max_length=24)
    """Each shift lasts until the next starts."""

    @field_validator("timezone")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        try:
            return name if name is None else ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'{name!r} is not a time zone like "Asia/Shanghai"') from None

    @field_validator("starts", mode="before")
    @classmethod
    def _not_numbers(cls, starts: object) -> object:
        # pydantic would read 6 as six seconds after midnight.
        if isinstance(starts, dict) and any(isinstance(s, int | float) for s in starts.values()):
            raise ValueError('write each start as a time of day, like "06:00"')
        return starts

    @field_validator("starts")
    @classmethod
    def _distinct(cls, starts: dict[str, time]) -> dict[str, time]:
        if any(start.tzinfo for start in starts.values()):
            raise ValueError("give the zone in `timezone`, not with a start")
        if len(set(starts.values())) < len(starts):
            raise ValueError("two shifts start at the same time")
        return starts

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone) if self.timezone else tzlocal.get_localzone()

    def periods(self, unit: Unit, since: datetime) -> Iterator[Period]:
        """Without end or gap, from the one that holds `since`. Times are in UTC."""
        starts = self._hours(since) if unit == "hour" else self._shifts(unit, since)
        for (start, name), (end, _) in pairwise(starts):
            if end > max(start, since):
                yield Period(name, start, end)

    def _hours(self, since: datetime) -> Iterator[tuple[datetime, str]]:
        start = since.astimezone(self.zone).replace(minute=0, second=0, microsecond=0)
        start = start.astimezone(UTC)
        while True:
            local = start.astimezone(self.zone)
            yield start, f"{local:%Y-%m-%d %H:%M}"
            start += timedelta(minutes=60 - local.minute)

    def _shifts(self, unit: Unit, since: datetime) -> Iterator[tuple[datetime, str]]:
        """A day starts with its first shift, so that it holds whole shifts."""
        starts = sorted((start, name) for name, start in self.starts.items())
        yesterday = since.astimezone(self.zone).date() - timedelta(days=1)
        for day in (yesterday + timedelta(days) for days in count()):
            if unit == "day":
                yield self._instant(day, starts[0][0]), str(day)
            else:
                yield from ((self._instant(day, at), f"{day} {name}") for at, name in starts)

    def _instant(self, day: date, start: time) -> datetime:
        """When the wall clock first shows `start`, or jumps over it."""
        wall = datetime.combine(day, start)
        while True:
            instant = wall.replace(tzinfo=self.zone).astimezone(UTC)
            if instant.astimezone(self.zone).replace(tzinfo=None) == wall:
                return instant
            wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
