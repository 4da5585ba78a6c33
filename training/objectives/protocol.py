"""An objective has two halves, so that loaders can work out targets while the network learns."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray
from torch import Tensor

from training.data.scenes import Scene

Targets = dict[str, NDArray[Any]]


class Objective(Protocol):
    def targets(self, scenes: Sequence[Scene]) -> Targets:
        """For square scenes of one size. It may run in another process, so it uses no weights."""

    def loss(self, output: Any, targets: Mapping[str, Tensor]) -> Tensor:
        """One value for each scene, to be added up. The targets are on the output's device."""
