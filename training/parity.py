"""Checks that an exported graph says what PyTorch says."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from engines.backends.cpu_network import CpuNetwork
from engines.workers import usable_cores
from inspection.records import InputError
from inspection.rows import Pixels

SCORE_TOLERANCE = 0.1
"""Leaves room for a CPU that runs in bf16."""
_BOX_TOLERANCE = 0.15
"""As a share of the box's longer side."""


def check_parity(
    graph: nn.Module, path: Path, tiles: Sequence[Pixels]
) -> list[NDArray[np.float32]]:
    """Refuse the export unless it agrees on every score of every tile. Gives PyTorch's outputs."""
    exported = CpuNetwork(path, tiles[0].shape[0], tiles[0].shape[2], usable_cores())
    outputs = []
    for tile in tiles:
        with torch.no_grad():
            expected = graph(torch.from_numpy(np.array(tile))[None])[0].numpy()
        got, agree = exported(tile), True
        gap = np.abs(got - expected)
        if expected.shape[-1] == 6:
            sure = expected[:, 4] >= 0.5
            longer = (expected[sure, 2:4] - expected[sure, :2]).max(axis=1, keepdims=True)
            agree, gap = bool((gap[sure, :4] <= 1 + _BOX_TOLERANCE * longer).all()), gap[:, 4]
        if not (agree and gap.max() <= SCORE_TOLERANCE):
            raise InputError(
                f"the export was refused: {path.name} disagrees with PyTorch "
                f"({'a score by ' + format(gap.max(), '.2f') if agree else 'on a box'})"
            )
        outputs.append(expected)
    return outputs
