"""Each defect must raise one cell of a map, and no other cell may rise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from training.data.scenes import Ints, Mark, Scene
from training.objectives.protocol import Targets


@dataclass(frozen=True)
class Presence:
    """For logits of (batch, 1, rows, columns)."""

    cell_px: int
    miss_cost: float = 1.0

    def targets(self, scenes: Sequence[Scene]) -> Targets:
        side = len(scenes[0].pixels) // self.cell_px
        near = (touched(scene.marks, self.cell_px, side).view(np.uint8) for scene in scenes)
        marks = [(i, m) for i, scene in enumerate(scenes) for m in scene.marks if m.required]
        cells = [self._cells(mark, side) + index * side**2 for index, mark in marks]
        return {
            "clear": np.stack([cv2.dilate(cell, np.ones((3, 3), np.uint8)) == 0 for cell in near]),
            "cells": np.concatenate([np.zeros(0, np.int64), *cells]),
            "owners": np.repeat(np.arange(len(marks)), [len(own) for own in cells]),
            "counts": np.array([len(own) for own in cells], np.float32),
            "scenes": np.array([index for index, _ in marks], np.int64),
        }

    def loss(self, output: Tensor, targets: Mapping[str, Tensor]) -> Tensor:
        logits, owners, counts = output[:, 0].float(), targets["owners"], targets["counts"]
        false = (functional.softplus(logits) * targets["clear"]).sum(dim=(1, 2))
        raised = logits.flatten()[targets["cells"]]
        best = torch.zeros_like(counts).scatter_reduce(
            0, owners, raised, "amax", include_self=False
        )
        missed = (self.miss_cost * functional.softplus(2 - best)).index_add(
            0, owners, 0.3 * functional.softplus(-raised) / counts[owners]
        )
        return false.index_add(0, targets["scenes"], missed) / max(len(counts), 10)

    def _cells(self, mark: Mark, side: int) -> Ints:
        if mark.boxed:
            return np.flatnonzero(touched([mark], self.cell_px, side))
        x, y = mark.core
        return np.unique(y // self.cell_px * side + x // self.cell_px)


def touched(marks: Sequence[Mark], cell_px: int, side: int) -> NDArray[np.bool_]:
    cells = np.zeros((side, side), np.bool_)
    for mark in marks:
        cells[mark.index(cell_px)] = True
    return cells
