"""Who made a change, and when."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from service.store.tables import microseconds, moment

Author = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    Field(description="As the person gave it. The station has one token, and no accounts."),
]
Remark = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]


def stamped(**values: object) -> dict[str, object]:
    """A row's values, with the present time."""
    return values | {"at_us": microseconds(datetime.now(UTC))}


def dated(row: Mapping[Any, Any], *without: str) -> dict[str, Any]:
    """A stamped row's values, with its time as `at`."""
    values = {name: value for name, value in row.items() if name not in ("at_us", *without)}
    return values | {"at": moment(row["at_us"])}
