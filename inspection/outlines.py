"""The pixels that a defect covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box


@dataclass(frozen=True, eq=False)
class Outline:
    """One or more pixels, in the frame's coordinates, and the share of each that is covered."""

    xy: NDArray[np.int32]
    cover: NDArray[np.float32]

    @classmethod
    def joined(cls, parts: Sequence["Outline"]) -> "Outline":
        if len(parts) == 1:
            return parts[0]
        return cls(np.concatenate([p.xy for p in parts]), np.concatenate([p.cover for p in parts]))

    @cached_property
    def core(self) -> NDArray[np.int32]:
        """The pixels that are at least half as covered as the most covered one."""
        return np.asarray(self.xy[self.cover >= self.cover.max() / 2])

    @cached_property
    def box(self) -> Box:
        return _around(self.core)

    @cached_property
    def reach(self) -> Box:
        """Around its faintest pixels too."""
        return _around(self.xy)

    def within(self, box: Box) -> "Outline | None":
        return self if box.holds(self.reach) else self._where(self._inside(box))

    def without(self, box: Box) -> "Outline | None":
        return self._where(~self._inside(box))

    def _inside(self, box: Box) -> NDArray[np.bool_]:
        return np.asarray(((self.xy >= box[:2]) & (self.xy < box[2:])).all(axis=1))

    def _where(self, chosen: NDArray[np.bool_]) -> "Outline | None":
        return Outline(self.xy[chosen], self.cover[chosen]) if chosen.any() else None


def _around(xy: NDArray[np.int32]) -> Box:
    return Box(*xy.min(axis=0).tolist(), *(xy.max(axis=0) + 1).tolist())
