"""What is usual for one product, and when a run of weak plates is no longer chance.

Probes on one plate share its look, so they are not independent. Each plate therefore gives one
observation: weak or not. A CUSUM chart (Page, 1954) adds these up.
"""

import statistics
from datetime import datetime
from typing import Self

from inspection.records import Record
from service.proof.optics import Focus, Reading
from service.proof.probes import Probe
from service.proof.trial import Outcome

WEAK_STEP, FINE_STEP, ALARM_AT = 2, -1, 12
"""Close to the likelihood ratios for 80% weak plates against 5%."""
RECENT_PLATES = 50

_DEVIATIONS, _LEAST_MARGIN = 3, 0.1
_LEAST_USUAL_SHARE = 0.25


class Round(Record):
    """The probes of one plate."""

    at: datetime
    panel_id: int
    outcomes: str
    """One `Outcome` for each probe."""
    blur_px: float
    weak: bool = False

    @property
    def painted(self) -> int:
        return len(self.outcomes) - self.outcomes.count(Outcome.NO_ROOM)

    @property
    def found(self) -> int:
        return self.outcomes.count(Outcome.FOUND)


class Usual(Record):
    """The share of probes that was found while the station learned."""

    share: float
    least_share: float
    of_probes: tuple[float, ...]

    @classmethod
    def learned(cls, rounds: tuple[Round, ...]) -> Self:
        shares = [one.found / max(one.painted, 1) for one in rounds]
        share, columns = statistics.mean(shares), zip(*(r.outcomes for r in rounds), strict=True)
        margin = max(_DEVIATIONS * statistics.stdev(shares), _LEAST_MARGIN)
        of_probes = tuple(column.count(Outcome.FOUND) / len(rounds) for column in columns)
        return cls(share=share, least_share=max(share - margin, 0), of_probes=of_probes)

    @property
    def suited(self) -> bool:
        """If the model hardly finds painted defects on this material, they prove nothing."""
        return self.share >= _LEAST_USUAL_SHARE


class Watch(Record):
    """Of one recipe. A new `setup` learns detection anew, but keeps the focus and the alarm."""

    view: str
    """What the focus depends on."""
    setup: str
    """What detection depends on."""
    probes: tuple[Probe, ...]
    readings: tuple[tuple[Reading, ...], ...] = ()
    focus: tuple[Focus, ...] = ()
    lessons: tuple[Round, ...] = ()
    usual: Usual | None = None
    recent: tuple[Round, ...] = ()
    score: int = 0
    dropped: bool = False

    def after(self, new: Round, readings: tuple[Reading, ...], learning_plates: int) -> Self:
        if self.dropped and not (self.usual and self.focus):
            # Nothing can show a recovery, and learning now would make the fault the usual.
            return self.model_copy(update={"recent": (*self.recent, new)[-RECENT_PLATES:]})
        changes: dict[str, object] = {}
        if not self.focus:
            changes["readings"] = seen = (*self.readings, readings)
            if len(seen) >= learning_plates:
                focus = tuple(map(Focus.learned, zip(*seen, strict=True)))
                changes |= {"readings": (), "focus": focus}
        if not self.usual:
            changes["lessons"] = lessons = (*self.lessons, new)
            if len(lessons) >= learning_plates:
                changes |= {"lessons": (), "usual": Usual.learned(lessons)}
        elif self.usual.suited and new.found < self.usual.least_share * new.painted:
            new = new.model_copy(update={"weak": True})
        score = min(max(self.score + (WEAK_STEP if new.weak else FINE_STEP), 0), ALARM_AT)
        changes |= {"score": score, "dropped": score == ALARM_AT or (self.dropped and score > 0)}
        return self.model_copy(update=changes | {"recent": (*self.recent, new)[-RECENT_PLATES:]})
