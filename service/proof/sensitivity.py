"""Tries each sampled plate, and says what follows for the station."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from engines.pipeline import Inspector
from inspection.recipes import Recipe
from service.config import Config
from service.notices import Notice
from service.panels import Panel
from service.proof.drift import Round, Watch
from service.proof.ledger import Ledger, Miss
from service.proof.optics import plate_blur_px
from service.proof.probes import probes_for
from service.proof.sampling import Sample
from service.proof.saved import Saved
from service.proof.trial import Trial

ScreenMode = Literal["screened", "dense", "forced_dense", "withheld"]
Clearable = Literal["screen", "sensitivity", "baseline"]

_log = logging.getLogger(__name__)
_DENSE_SHARE = 0.8
"""Of the budget."""
_LEAST_BLUR_PX = 0.2
_SAVE_EVERY_S = 60


class Sensitivity:
    """One thread calls `examine`. Any may read or clear."""

    def __init__(self, config: Config, inspector: Inspector) -> None:
        self._config, self._inspector, self.settings = config, inspector, config.proof
        self.saved = Saved(config.data_dir / "sensitivity.json", Ledger())
        self.active = config.proof.probes and config.camera is not None
        self.latest: Round | None = None
        self.painted = self.found = self.audited = 0
        """Since the start."""
        self._save_at_s = 0.0

    @property
    def miss(self) -> Miss | None:
        """Another model has another screen, and a station that is set to dense uses none."""
        model = self._inspector.model.sha256
        return None if self._config.dense else self.saved.value.misses.get(model)

    @property
    def screen_mode(self) -> ScreenMode:
        if miss := self.miss:
            fits = miss.dense_s <= _DENSE_SHARE * self._config.budget_s
            return "forced_dense" if fits else "withheld"
        screens = self._inspector.backend.screens and self._inspector.model.card.screen.threshold
        return "screened" if screens and not self._config.dense else "dense"

    @property
    def dropped(self) -> dict[str, Watch]:
        """By recipe. The lens is the same for all, so a changeover silences nothing."""
        watches = self.saved.value.watches if self.active else {}
        return {name: watch for name, watch in watches.items() if watch.dropped}

    @property
    def notices(self) -> list[Notice]:
        notices = []
        if miss := self.miss:
            blocks = self.screen_mode == "withheld"
            message = f"the screen missed a {miss.kind} on panel {miss.panel_id}, " + (
                f"and inspecting every tile would take {miss.dense_s:.1f} s"
                if blocks
                else "so every tile now goes to the detector"
            )
            code = "screen_miss_withheld" if blocks else "screen_miss_dense"
            values = {"panel_id": miss.panel_id, "dense_s": miss.dense_s}
            notices.append(Notice(code=code, message=message, blocks=blocks, values=values))
        for name, watch in self.dropped.items():
            blur_px = watch.recent[-1].blur_px if watch.recent else 0
            message = f"faint defects are found less well than before, with recipe {name}"
            message += f": the image is blurred by {blur_px:.1f} px" * (blur_px >= _LEAST_BLUR_PX)
            blocks, values = self.settings.drop_withholds_ready, {"blur_px": blur_px}
            notices.append(
                Notice(code="sensitivity_drop", message=message, blocks=blocks, values=values)
            )
        return notices

    def watch_of(self, recipe: Recipe) -> Watch:
        """As far as what was learned under this recipe's name still holds."""
        model, kept = self._inspector.model, self.saved.value.watches.get(recipe.name)
        probes = probes_for(model.card, recipe)
        view = recipe.model_dump_json(include={"roi": True, "plate": {"edges", "width_px"}})
        setup = f"{model.sha256} {(recipe.thresholds or model.card.thresholds).review}"
        watch = kept or Watch(view=view, setup=setup, probes=probes)
        if watch.view != view:
            watch = watch.model_copy(update={"view": view, "readings": (), "focus": ()})
        if (watch.setup, watch.probes) != (setup, probes):
            unlearned = {"lessons": (), "usual": None, "recent": ()}
            watch = watch.model_copy(update=unlearned | {"setup": setup, "probes": probes})
        return watch

    def examine(self, sample: Sample, panel: Panel, turn: Callable[[], None]) -> None:
        """`turn` is called before each piece of work. What it raises ends the trial."""
        trial = Trial(self._inspector, sample, panel, turn)
        self._audit(trial, panel)
        readings = []
        for place in sample.places:
            turn()
            readings.append(place.reading())
        watch = self.watch_of(sample.recipe)
        blur_px = round(plate_blur_px(watch.focus, readings), 3) if watch.focus else 0
        if not watch.probes or (watch.usual and not watch.usual.suited):
            return
        new = Round(
            at=datetime.now(UTC),
            panel_id=panel.id,
            outcomes="".join(trial.outcome(probe, blur_px) for probe in watch.probes),
            blur_px=blur_px,
            weak=blur_px >= _LEAST_BLUR_PX
            and trial.blur_costs(watch.probes, blur_px, self.settings.tolerated_loss),
        )
        if new.painted < len(watch.probes):  # The plate is too full of defects to be compared.
            return
        with self.saved.lock:  # Someone may have cleared the watch meanwhile.
            before = self.watch_of(sample.recipe)
            after = before.after(new, tuple(readings), self.settings.learning_plates)
            self.saved.value = self.saved.value.with_round(sample.recipe.name, after, new)
            changed = (before.score, before.usual) != (after.score, after.usual)
            if changed or time.monotonic() > self._save_at_s:
                self._save_at_s = time.monotonic() + _SAVE_EVERY_S
                self.saved.flush()
        self.latest = new
        self.painted, self.found = self.painted + new.painted, self.found + new.found
        if after.dropped != before.dropped:
            _log.warning("sensitivity has %s", "dropped" if after.dropped else "come back")

    def clear(self, what: Clearable, recipe: Recipe) -> None:
        """Only `recipe` learns a new baseline. Raises OSError."""
        with self.saved.lock:
            ledger = self.saved.value
            calm = {
                name: watch.model_copy(update={"score": 0, "dropped": False})
                for name, watch in ledger.watches.items()
                if what != "baseline" or name != recipe.name
            }
            changes = {"misses": {}} if what == "screen" else {"watches": calm}
            self.saved.commit(ledger.model_copy(update=changes))
        _log.warning("an operator cleared the proof's %s", what)

    def _audit(self, trial: Trial, panel: Panel) -> None:
        tiles, missed, tile_s = trial.audit()
        self.audited += tiles
        with self.saved.lock:
            ledger = self.saved.value
            ledger = ledger.model_copy(update={"audited_tiles": ledger.audited_tiles + tiles})
            self.saved.value = ledger
            if not missed:
                return
            miss = Miss(
                at=datetime.now(UTC),
                panel_id=panel.id,
                part_id=panel.part_id,
                kind=missed.kind,
                score=round(missed.score, 3),
                box_xyxy=missed.box,
                dense_s=round(tile_s * panel.coverage.tiles / self._inspector.threads, 3),
            )
            misses = {self._inspector.model.sha256: miss} | ledger.misses
            self.saved.record(ledger.model_copy(update={"misses": misses}))
        _log.error("the screen missed a %s at %s on panel %d", miss.kind, miss.box_xyxy, panel.id)
