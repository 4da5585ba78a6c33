"""Checks that an exported graph says what PyTorch says."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from engines.backends.compiling import Form, compiled
from engines.backends.cpu_network import CpuNetwork
from engines.backends.int8 import Ranges
from inspection.records import InputError
from inspection.rows import Pixels

_SCORE_TOLERANCE = 0.15
"""For the worst of all predictions. It leaves room for 8-bit integers."""
_BOX_TOLERANCE = 0.15
"""As a share of the box's longer side."""


class Reference:
    """What PyTorch gives for some windows, as tiles of one size."""

    def __init__(self, graph: nn.Module, tiles: Sequence[Pixels]) -> None:
        self.tiles = tiles
        with torch.no_grad():
            self.outputs: list[NDArray[np.float32]] = [
                graph(torch.from_numpy(np.array(tile))[None])[0].numpy() for tile in tiles
            ]

    def agrees_with(self, path: Path, ranges: Ranges | None = None) -> bool:
        size_px, _, channels = self.tiles[0].shape
        exported = CpuNetwork(compiled(path, Form(size_px, channels, ranges, not ranges)))
        pairs = zip(self.tiles, self.outputs, strict=True)
        return all(_close(exported(tile), expected) for tile, expected in pairs)

    def check(self, path: Path) -> None:
        if not self.agrees_with(path):
            raise InputError(f"the export was refused: {path.name} disagrees with PyTorch")


def _close(got: NDArray[np.float32], expected: NDArray[np.float32]) -> bool:
    if len(expected) == expected.shape[1]:  # A square map of scores, not a list of boxes.
        return bool(np.abs(got - expected).max() <= _SCORE_TOLERANCE)
    differing = np.flatnonzero(~_alike(got, expected))
    # A mask's box is given by its highest cell, and rounding can make that another.
    return bool(np.isfinite(got).all()) and all(
        ours[row, 4] <= _SCORE_TOLERANCE or _alike(theirs, ours[row, None], sure_from=0).any()
        for row in differing
        for ours, theirs in ((got, expected), (expected, got))
    )


def _alike(
    got: NDArray[np.float32], expected: NDArray[np.float32], sure_from: float = 0.5
) -> NDArray[np.bool_]:
    """For each row: whether the scores agree and, from a score of `sure_from`, the boxes."""
    gap = np.abs(got - expected)
    longer = (expected[:, 2:4] - expected[:, :2]).max(axis=1, keepdims=True)
    boxes_agree = (gap[:, :4] <= 1 + _BOX_TOLERANCE * longer).all(axis=1)
    return np.asarray(
        (gap[:, 4] <= _SCORE_TOLERANCE) & (boxes_agree | (expected[:, 4] < sure_from))
    )
