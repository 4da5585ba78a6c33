"""The proof of sensitivity, as REST and the command line give it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from inspection.recipes import Recipe
from inspection.records import Record
from service.proof.drift import ALARM_AT, Watch
from service.proof.ledger import Miss, Period
from service.proof.probes import Probe
from service.proof.sensitivity import ScreenMode, Sensitivity
from service.proof.trial import Outcome

State = Literal["off", "learning", "watching", "dropped", "unsuited"]

_DETAILS: dict[State, str] = {
    "off": "No probes run: they are switched off, or the station has no camera.",
    "learning": "The station is learning what is usual, and cannot yet see a drop.",
    "watching": "Painted defects are found as well as usual.",
    "dropped": "Painted defects are found less well than before. Check the focus and the light.",
    "unsuited": "The model promises no size of defect, or does not find painted ones on this "
    "material. Probes prove nothing here and raise no alarm: use golden plates.",
}


class Cell(Probe):
    """One size and contrast, over the recent plates."""

    length_mm: float
    width_mm: float
    painted: int
    found: int
    screened_out: int = Field(description="Of the missed ones, those that the detector never saw.")
    usual_share: float | None


class PlateProbes(Record):
    at: datetime
    panel_id: int
    painted: int
    found: int
    blur_px: float
    weak: bool


class ReportedMiss(Miss):
    dense_fits: bool


class ScreenAudit(Record):
    audited_tiles: int
    mode: ScreenMode
    miss: ReportedMiss | None


class ProofReport(Record):
    state: State
    detail: str
    recipe: str
    learned_plates: int
    plates_to_learn: int
    evidence: float = Field(description="Of a drop, from 0 to 1. At 1 the alarm is raised.")
    blur_px: float | None = Field(description="Of the last plate, beyond the usual.")
    usual_share: float | None = Field(description="Of a plate's probes that are found.")
    least_share: float | None = Field(description="A plate with less is weak.")
    cells: tuple[Cell, ...]
    recent: tuple[PlateProbes, ...] = Field(description="Oldest first.")
    history: tuple[Period, ...] = Field(description="Of all recipes, oldest first.")
    screen: ScreenAudit


def state_of(sensitivity: Sensitivity, watch: Watch) -> State:
    if not sensitivity.active:
        return "off"
    if sensitivity.dropped:
        return "dropped"
    if not watch.probes or (watch.usual and not watch.usual.suited):
        return "unsuited"
    return "watching" if watch.usual and watch.focus else "learning"


def report_of(sensitivity: Sensitivity, recipe: Recipe) -> ProofReport:
    ledger, watch, miss = sensitivity.saved.value, sensitivity.watch_of(recipe), sensitivity.miss
    state, usual, mode = state_of(sensitivity, watch), watch.usual, sensitivity.screen_mode
    wanted = sensitivity.settings.learning_plates
    learned = (
        wanted if usual else len(watch.lessons),
        wanted if watch.focus else len(watch.readings),
    )
    return ProofReport(
        state=state,
        detail=_DETAILS[state],
        recipe=recipe.name,
        learned_plates=min(learned),
        plates_to_learn=wanted,
        evidence=round(watch.score / ALARM_AT, 3),
        blur_px=watch.recent[-1].blur_px if watch.recent and watch.focus else None,
        usual_share=usual.share if usual else None,
        least_share=usual.least_share if usual else None,
        cells=tuple(_cell(watch, index, recipe) for index in range(len(watch.probes))),
        recent=tuple(
            PlateProbes(
                **one.model_dump(exclude={"outcomes"}), painted=one.painted, found=one.found
            )
            for one in watch.recent
        ),
        history=ledger.history,
        screen=ScreenAudit(
            audited_tiles=ledger.audited_tiles,
            mode=mode,
            miss=ReportedMiss(**dict(miss), dense_fits=mode == "forced_dense") if miss else None,
        ),
    )


def _cell(watch: Watch, index: int, recipe: Recipe) -> Cell:
    probe, outcomes = watch.probes[index], [one.outcomes[index] for one in watch.recent]
    mm_per_px = max(recipe.mm_per_px.across, recipe.mm_per_px.along)
    return Cell(
        **dict(probe),
        length_mm=round(probe.length_px * mm_per_px, 4),
        width_mm=round(probe.width_px * mm_per_px, 4),
        painted=len(outcomes),
        found=outcomes.count(Outcome.FOUND),
        screened_out=outcomes.count(Outcome.SCREENED_OUT),
        usual_share=watch.usual.of_probes[index] if watch.usual else None,
    )
