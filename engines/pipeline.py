"""The one path from rows to a verdict. The live line, files, uploads and evaluation all take it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engines.backends.choice import open_backend
from engines.backends.cpu_network import load_network
from engines.backends.protocol import Backend, Request, check_scores
from engines.deadline import Deadline
from engines.known_answer import check_known_answer
from engines.model import OUTLINER, Model
from engines.passage import Inspection, Options, Passage
from engines.sweep import sweep
from engines.workers import Workers, usable_cores
from inspection.candidates import least_kept
from inspection.recipes import Recipe
from inspection.results import Fault, Provenance, Result, Verdict
from inspection.rows import Pixels, Rows
from inspection.tracing import WINDOW_PX

__all__ = ["Inspection", "Inspector", "Options"]


class Inspector:
    """A model, loaded and tested. Threads may inspect at once. `close` stops its workers."""

    def __init__(
        self,
        model: Model,
        backend: str | Callable[[Model, Workers], Backend] = "auto",
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.threads = threads or usable_cores()
        self._workers = Workers(self.threads)
        make_backend = partial(open_backend, backend) if isinstance(backend, str) else backend
        self.backend = make_backend(model, self._workers)
        try:
            self._outliner = load_network(model, OUTLINER, WINDOW_PX, self.threads)
            check_known_answer(self.backend, model)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.backend.close()
        self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def inspect(self, rows: Rows, recipe: Recipe, options: Options | None = None) -> Inspection:
        """Judge one panel. Whatever goes wrong with its rows or the back end is in the result.

        Raises InputError only for a recipe that does not suit the model.
        """
        self.model.check_recipe(recipe)
        options = options or Options()
        request, panel = self.request(recipe, options), Passage(rows, recipe, self.model, options)
        outliner = partial(self._outline, request.rank - 1, panel.deadline)
        jobs = self.backend, request, panel.appearance, self._workers, panel.deadline
        with panel.noting_faults():
            grid = panel.locate()
            with closing(sweep(panel.rows, grid, *jobs)) as bands:
                panel.trace(grid, bands, outliner)
        defects = panel.stitch()
        findings = panel.judge_appearance(defects)
        return panel.conclude(defects, findings, self.provenance(recipe, options, rows.simulated))

    def refusal(
        self, fault: Fault, recipe: Recipe, options: Options | None = None, simulated: bool = False
    ) -> Inspection:
        """The ERROR for a panel whose rows could not even be opened."""
        provenance = self.provenance(recipe, options or Options(), simulated)
        return Inspection(
            Result(
                verdict=Verdict.ERROR,
                reasons=(fault.message,),
                seconds=0,
                faults=(fault,),
                provenance=provenance,
            )
        )

    def request(self, recipe: Recipe, options: Options) -> Request:
        """What the back end is asked for each tile."""
        card = self.model.card
        least_score = min(
            (recipe.thresholds or card.thresholds).review,
            1 if options.min_score is None else options.min_score,
        )
        # The screen was proven only on defects that reach the model's own threshold.
        dense = (
            options.dense or options.min_score is not None or least_score < card.thresholds.review
        )
        threshold = card.screen.threshold if self.backend.screens and not dense else None
        least_score = min(least_score, least_kept(card.thresholds))
        return Request(least_score, threshold, rank=3 if options.background else 1)

    def provenance(self, recipe: Recipe, options: Options, simulated: bool = False) -> Provenance:
        return Provenance(
            model=self.model.card.name,
            model_sha256=self.model.sha256,
            recipe=recipe.name,
            recipe_sha256=recipe.sha256,
            backend=self.backend.name,
            dense=self.request(recipe, options).screen_threshold is None,
            simulated_camera=simulated,
            simulated_model=self.model.card.trained_on.simulated_only,
        )

    def _outline(
        self, rank: int, deadline: Deadline, windows: Sequence[Pixels]
    ) -> list[NDArray[np.float32]]:
        def cover(window: Pixels) -> NDArray[np.float32]:
            output = self._outliner(window)
            check_scores(output, "outliner")
            return output

        jobs = [self._workers.submit(rank, partial(cover, window)) for window in windows]
        try:
            deadline.wait(jobs)
        finally:
            for job in jobs:
                job.cancel()
        return [job.result() for job in jobs]
