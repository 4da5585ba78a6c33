"""Binary cross-entropy with a mask, and a class for each cell that a defect touches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from networks.multinet import to_pixels
from training.data.scenes import Scene
from training.objectives.protocol import Targets

_MASK_WEIGHT, _KIND_WEIGHT = 10.0, 0.3
_NO_KIND = -1
_SMALL_PX = 600
"""Below this area a defect's pixels count for more: a speck must be found as surely as a stain."""


@dataclass(frozen=True)
class Masked:
    """For the mask's logits (batch, 1, rows, columns) and the class logits of the same cells.

    A mere box counts as filled.
    """

    cell_px: int
    dilation_px: int = 0
    """The side of the square by which labels are dilated: 9 adds 4 px all round."""

    def targets(self, scenes: Sequence[Scene]) -> Targets:
        size = len(scenes[0].pixels)
        mask = np.zeros((len(scenes), size, size), np.uint8)
        weight = np.zeros_like(mask)
        kind = np.full((len(scenes), *[size // self.cell_px] * 2), _NO_KIND, np.int64)
        square = np.ones([self.dilation_px | 1] * 2, np.uint8)
        for index, scene in enumerate(scenes):
            optional = np.zeros((size, size), np.uint8)
            # The small come last, so that they keep their class inside the large.
            for mark in sorted(scene.marks, key=lambda mark: -mark.box_xyxy.area):
                if not mark.required:
                    optional[mark.index()] = 1
                    continue
                at = mark.index() if mark.boxed else mark.core[::-1]
                area = mark.box_xyxy.area if mark.boxed else len(mark.core[0])
                weight[index][at] = np.clip(_SMALL_PX // area, 2, 8)
                kind[index][mark.index(self.cell_px)] = mark.kind
            defects = cv2.dilate(weight[index], square)
            mask[index] = defects > 0
            weight[index] = np.where(mask[index], defects, 1 - cv2.dilate(optional, square))
        return {"mask": mask, "mask_weight": weight, "cell_kind": kind}

    def loss(self, output: tuple[Tensor, Tensor], targets: Mapping[str, Tensor]) -> Tensor:
        cells, kinds = output
        mask = functional.binary_cross_entropy_with_logits(
            to_pixels(cells.float(), self.cell_px)[:, 0],
            targets["mask"].float(),
            targets["mask_weight"].float(),
            reduction="none",
        ).mean(dim=(1, 2))
        wanted = targets["cell_kind"]
        kind = functional.cross_entropy(
            kinds.float(), wanted, ignore_index=_NO_KIND, reduction="none"
        ).sum(dim=(1, 2)) / (wanted != _NO_KIND).sum(dim=(1, 2)).clamp(min=1)
        return (_MASK_WEIGHT * mask + _KIND_WEIGHT * kind) / len(mask)
