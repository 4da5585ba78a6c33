"""Makes a lesson's batches, in this process or in loaders."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.utils import data as torch_data

from training.data.augmentation import augmented
from training.data.dataset import Dataset
from training.data.replay import Replay
from training.data.scenes import Scene
from training.lessons import Lesson
from training.machine import Machine

_REPLAY_PIXELS = 400 << 20
_MOST_CLEAN_REPLAYED = 512


class Loader(torch_data.Dataset[dict[str, NDArray[Any]]]):
    """A batch is its objective's targets, and `pixels` of (batch, size, size, channels)."""

    def __init__(self, lesson: Lesson, data: Dataset, machine: Machine, seed: int) -> None:
        self._lesson, self._data, self._machine, self._seed = lesson, data, machine, seed
        # Repeats need the last step's losses, which loaders that work ahead cannot have.
        mostly_repeats = lesson.repeat_share > 0.5
        self._loaders = 0 if mostly_repeats else machine.loaders
        self._factor = 1 if mostly_repeats else machine.batch_factor
        self._replays: dict[int, Replay] = {}
        self._last: Replay | None = None

    def batches(self, steps: Iterable[tuple[int, float]]) -> Iterator[dict[str, Tensor]]:
        """One for each step's number and progress, on the device."""
        cv2.setNumThreads(1)
        device = self._machine.device
        for batch in torch_data.DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=self._loaders,
            pin_memory=self._machine.on_gpu,
            multiprocessing_context="fork" if self._loaders else None,
        ):
            yield {name: values.to(device, non_blocking=True) for name, values in batch.items()}

    def note(self, losses: Sequence[float]) -> None:
        """The loss on each scene of the last batch."""
        if self._last:
            self._last.note(losses, self._lesson.repeats_only_clean)

    def __getitem__(self, step: tuple[int, float]) -> dict[str, NDArray[Any]]:
        lesson, data, (number, progress) = self._lesson, self._data, step
        stream = (self._seed, number, *lesson.name.encode())
        kind = lesson.batches(progress, np.random.default_rng(stream))  # Alike in every process.
        rng = np.random.default_rng((*stream, 1 + self._machine.rank))
        size, count = min(kind.size_px, data.tile_px), kind.scenes * self._factor
        repeats = 0 if self._loaders else int(count * lesson.repeat_share + rng.random())
        repeats = min(repeats, count - 1)

        def window(width: int, height: int) -> Scene:
            return data.draw(width, height, kind.defects * width * height / size**2, rng)

        if not self._loaders and size not in self._replays:
            fits = _REPLAY_PIXELS // (size**2 * data.channels)
            capacity = min(fits // 4, _MOST_CLEAN_REPLAYED) if lesson.repeats_only_clean else fits
            self._replays[size] = Replay(capacity, lesson.shift_px)
        self._last = replay = self._replays.get(size)
        fresh = count - (repeats if replay and replay.has_hard else 0)
        scenes = [augmented(window, size, kind.mosaic_share, rng) for _ in range(fresh)]
        scenes = replay.mix(scenes, count - fresh, rng) if replay else scenes
        return lesson.objective.targets(scenes) | {"pixels": np.stack([s.pixels for s in scenes])}
