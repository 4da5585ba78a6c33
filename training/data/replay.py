"""Shows scenes again, the hard ones most often."""

from collections.abc import Sequence

import numpy as np

from training.data.augmentation import flipped
from training.data.scenes import Scene


class Replay:
    def __init__(self, capacity: int = 20_000) -> None:
        self._scenes: list[Scene] = []
        self._priority = np.zeros(capacity)
        self._slots: list[int] = []

    def mix(self, fresh: Sequence[Scene], repeats: int, rng: np.random.Generator) -> list[Scene]:
        """A batch of the fresh scenes and `repeats` earlier ones. Follow it with `note`."""
        self._slots = [self._keep(scene, rng) for scene in fresh]
        odds = np.cumsum(self._priority[: len(self._scenes)] + 1e-9)
        again = np.searchsorted(odds, rng.random(repeats) * odds[-1]).tolist()
        self._slots += again
        return [*fresh, *(flipped(self._scenes[slot], rng) for slot in again)]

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
