"""What the pipeline asks of a back end."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from inspection.rows import Pixels

MAX_CANDIDATES = 8192
"""For one tile, before duplicates are suppressed. A tile with more is flagged as overflowed."""


class BackendError(RuntimeError):
    """A back end cannot run, or gave output that no working network gives."""


class BackendLostError(BackendError):
    """A back end will not work again in this process."""


@dataclass(frozen=True)
class Request:
    least_score: float
    """Of a candidate that is to be returned."""
    screen_threshold: float | None
    """None sends every tile to the detector."""
    rank: int
    """Work of a lower rank goes first."""


class TileScan(NamedTuple):
    candidates: NDArray[np.float32] | None
    """(n, 6), best first: xyxy in the tile, score and class. None if the screen cleared it."""
    overflowed: bool = False


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def screens(self) -> bool:
        """Whether it can put the screen in front. If not, it is never given a screen threshold."""

    def scan(self, band: Pixels, lefts: Sequence[int], request: Request) -> list[Future[TileScan]]:
        """Start on the tiles that begin at `lefts`, padded with black where the band is too small.

        `lefts` ascend in steps of at most one tile. The band's memory is valid until every
        future is done, or until one is cancelled.
        """

    def close(self) -> None: ...


def check_scores(scores: NDArray[np.float32], network: str) -> None:
    """Every score of a working network lies in (0, 1]. NaN fails both comparisons."""
    if not (scores.min() > 0 and scores.max() <= 1.001):
        raise BackendError(f"the {network} gave scores that are zero, not finite or above 1")


def select_candidates(output: NDArray[np.float32], least_score: float) -> TileScan:
    """Check the detector's (predictions, 6) output, and keep the best from `least_score` on."""
    check_scores(output[:, 4], "detector")
    if not np.isfinite(output).all():
        raise BackendError("the detector gave boxes that are not finite")
    candidates = output[output[:, 4] >= least_score]
    order = np.argsort(-candidates[:, 4], kind="stable")
    return TileScan(candidates[order[:MAX_CANDIDATES]], len(candidates) > MAX_CANDIDATES)
