"""Shows scenes again, the hard ones most often."""

from collections.abc import Sequence

import numpy as np

from training.data.augmentation import flipped
from training.data.scenes import Scene


class Replay:
    """Scenes of one size. It can repeat one once `note` has given it a loss."""

    def __init__(self, capacity: int, shift_px: int) -> None:
        """Scenes are shown `shift_px` smaller, cut at random, so that none is learned by heart."""
        self._scenes: list[Scene] = []
        self._priority, self._shift_px = np.zeros(capacity), shift_px
        self._slots: list[int] = []

    @property
    def has_hard(self) -> bool:
        return bool(self._priority.any())

    def mix(self, fresh: Sequence[Scene], repeats: int, rng: np.random.Generator) -> list[Scene]:
        """A batch of the fresh scenes and `repeats` earlier ones. Follow it with `note`."""
        odds = np.cumsum(self._priority[: max(len(self._scenes), 1)])
        again = np.searchsorted(odds, rng.random(repeats) * odds[-1]).tolist()
        scenes = [*(self._scenes[slot] for slot in again), *fresh]
        self._slots = again + [self._keep(scene, rng) for scene in fresh]
        size = len(fresh[0].pixels) - self._shift_px
        corners = rng.integers(self._shift_px + 1, size=(len(scenes), 2)).tolist()
        return [
            flipped(scene.cut(left, top, size, size) if self._shift_px else scene, rng)
            for scene, (left, top) in zip(scenes, corners, strict=True)
        ]

    def note(self, losses: Sequence[float], only_clean: bool) -> None:
        """Record the loss on each scene of the last batch."""
        # Capped, so that the few scenes that nothing could get right do not crowd out the rest.
        capped = np.minimum(losses, 3 * np.mean(losses))
        skipped = [only_clean and bool(self._scenes[slot].marks) for slot in self._slots]
        self._priority[self._slots] = np.where(skipped, 0, capped)

    def _keep(self, scene: Scene, rng: np.random.Generator) -> int:
        if len(self._scenes) < len(self._priority):
            self._scenes.append(scene)
            return len(self._scenes) - 1
        easier = int(min(rng.integers(len(self._scenes), size=3), key=self._priority.__getitem__))
        self._scenes[easier] = scene
        return easier
