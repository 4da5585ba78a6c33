"""A verdict's reasons as data, so that a console can word them in any language."""

from typing import Literal

from pydantic import Field

from inspection.records import Record

Code = Literal[
    "kind_not_allowed",
    "too_large",
    "too_many_in_band",
    "too_many",
    "too_close",
    "incomplete",
    "possible_defect",
    "anomaly",
    "unproven_model",
    "golden_passed",
    "golden_failed",
    "more",
]


class Ground(Record):
    """A rule that is broken, or a doubt."""

    code: Code
    message: str = Field(description="As it stands in `reasons`.")
    zone: str | None = None
    kind: str | None = None
    defects: tuple[int, ...] = Field((), description="The first few that it is about, by index.")
    values: dict[str, float] = Field(default_factory=dict, description="The message's numbers.")
