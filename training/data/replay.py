"""Shows scenes again, the hard ones most often."""

from collections.abc import Sequence

import numpy as np

from training.data.augmentation import flipped
from training.data.scenes import Scene

SHIFT_PX = 16
"""Scenes are shown this much smaller, cut at random, so that none can be learned by heart."""


class Replay:
    def __init__(self, capacity: int = 30_000) -> None:
        self._scenes: list[Scene] = []
        self._priority = np.zeros(capacity)
        self._slots: list[int] = []

    def mix(self, fresh: Sequence[Scene], repeats: int, rng: np.random.Generator) -> list[Scene]:
        """A batch of the fresh scenes and `repeats` earlier ones. Follow it with `note`."""
        self._slots = [self._keep(scene, rng) for scene in fresh]
        odds = np.cumsum(self._priority[: len(self._scenes)] + 1e-9)
        again = np.searchsorted(odds, rng.random(repeats) * odds[-1]).tolist()
        self._slots += again
        size = len(fresh[0].pixels) - SHIFT_PX
        corners = rng.integers(SHIFT_PX + 1, size=(len(self._slots), 2)).tolist()
        return [
            flipped(self._scenes[slot].cut(left, top, size, size), rng)
            for slot, (left, top) in zip(self._slots, corners, strict=True)
        ]

    def note(self, losses: Sequence[float]) -> None:
        """Record the loss on each scene of the last batch."""
        # Capped, so that the few scenes that nothing could get right do not crowd out the rest.
        self._priority[self._slots] = np.minimum(losses, 3 * np.mean(losses))

    def _keep(self, scene: Scene, rng: np.random.Generator) -> int:
        if len(self._scenes) < len(self._priority):
            self._scenes.append(scene)
            return len(self._scenes) - 1
        easier = int(min(rng.integers(len(self._scenes), size=3), key=self._priority.__getitem__))
        self._scenes[easier] = scene
        return easier
