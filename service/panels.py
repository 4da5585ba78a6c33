"""A panel's record: its result, and which part it was and when."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from inspection.geometry import Box
from inspection.records import Record
from inspection.results import Result

Origin = Literal["line", "upload", "golden"]


class Pass(Record):
    """One pass of one part."""

    part_id: str | None = None
    lot: str | None = None
    sequence: int | None = Field(None, description="The number that the PLC gave this pass.")
    origin: Origin
    started_at: datetime = Field(description="When the first row, or the upload, arrived.")


class NewPanel(Result, Pass):
    finished_at: datetime
    crops_xyxy: tuple[Box | None, ...] = Field(
        (), description="For each defect, the part of the image that its crop shows."
    )


class Panel(NewPanel):
    id: int
    attempt: int = Field(
        1, description="Counts the passes with this part ID, lot and origin, from 1."
    )


class Page(Record):
    items: tuple[Panel, ...]
    next: str | None = Field(description="The cursor of the next page, or null after the last.")
