"""What the probes and the audit have shown. It is kept in the data folder."""

from datetime import UTC, datetime, timedelta
from typing import Literal, Self

from pydantic import Field

from inspection.geometry import Box
from inspection.records import Record
from service.proof.drift import Round, Watch

_PERIOD = timedelta(minutes=10)
_PERIODS = timedelta(days=7) // _PERIOD


class Period(Record):
    at: datetime = Field(description="When it began. It lasts ten minutes.")
    plates: int = 0
    painted: int = 0
    found: int = 0
    blur_px: float = Field(0, description="The mean over its plates.")


class Miss(Record):
    """A defect that the detector found in a tile that the screen had cleared."""

    at: datetime
    panel_id: int
    part_id: str | None
    kind: str
    score: float
    box_xyxy: Box
    dense_s: float = Field(description="What the detector would take for every tile of a panel.")


class Ledger(Record):
    format: Literal[1] = 1
    watches: dict[str, Watch] = Field(default_factory=dict, description="By recipe name.")
    history: tuple[Period, ...] = ()
    audited_tiles: int = 0
    misses: dict[str, Miss] = Field(default_factory=dict, description="By the model's hash.")

    def with_round(self, recipe: str, watch: Watch, new: Round) -> Self:
        start = new.at - (new.at - datetime.min.replace(tzinfo=UTC)) % _PERIOD
        earlier, last = self.history, Period(at=start)
        if earlier and earlier[-1].at == start:
            earlier, last = earlier[:-1], earlier[-1]
        period = Period(
            at=start,
            plates=last.plates + 1,
            painted=last.painted + new.painted,
            found=last.found + new.found,
            blur_px=round(last.blur_px + (new.blur_px - last.blur_px) / (last.plates + 1), 4),
        )
        history = (*earlier, period)[-_PERIODS:]
        return self.model_copy(
            update={"watches": self.watches | {recipe: watch}, "history": history}
        )
