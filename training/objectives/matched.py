"""Set prediction: at every stage, Hungarian matching says which proposal answers for a defect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from networks.sparse_rcnn.network import SparseRcnn, Stages, corners
from training.data.scenes import Ints, Scene
from training.objectives.masked import Masked
from training.objectives.overlap import Overlap, area
from training.objectives.protocol import Targets

_L1_WEIGHT, _OVERLAP_WEIGHT, _OBJECT_WEIGHT, _KIND_WEIGHT, _HINT_WEIGHT = 4.0, 2.0, 2.0, 1.0, 0.3
_ANSWERS = (4, 4, 4, 2, 1, 1)
"""The proposals that answer for each defect, stage by stage. With one alone, nearly all of a short
run's gradient says "nothing here" (Jia et al., 2023). The last stages still learn to choose one."""
_LEAST_WANTED = 0.4
"""The score that a match must reach at no overlap. It rises to 1 with the IoU."""


@dataclass(frozen=True)
class Matched:
    alpha_ciou: bool
    hint: Masked

    @classmethod
    def of(cls, network: SparseRcnn) -> Self:
        return cls(network.design.alpha_ciou, Masked(8 * network.blueprint.shrink))

    def targets(self, scenes: Sequence[Scene]) -> Targets:
        """Each scene's marks, padded to one count. Boxes are xyxy, as shares of the tile."""
        shape = len(scenes), max(1, *(len(scene.marks) for scene in scenes))
        truth = np.tile(np.array((0, 0, 1, 1), np.float32), (*shape, 1))
        kind = np.zeros(shape, np.int64)
        required, optional = np.zeros(shape, np.bool_), np.zeros(shape, np.bool_)
        for index, scene in enumerate(scenes):
            for place, mark in enumerate(scene.marks):
                truth[index, place] = np.array(mark.box_xyxy) / len(scene.pixels)
                kind[index, place] = mark.kind
                (required if mark.required else optional)[index, place] = True
        marks: Targets = {"truth": truth, "kind": kind, "required": required, "optional": optional}
        return self.hint.targets(scenes) | marks

    def loss(self, output: Stages, targets: Mapping[str, Tensor]) -> Tensor:
        # All stages at once: (stages, batch, proposals, ...).
        boxes, logits = corners(torch.stack(output.boxes)), torch.stack(output.logits)
        objectness, kinds = logits[..., 0], logits[..., 1:].log_softmax(dim=-1)
        with torch.no_grad():
            pairs = Overlap.of(boxes[..., None, :], targets["truth"][:, None])
            of_kind = kinds.gather(3, targets["kind"][:, None].expand(*objectness.shape, -1))
            sure = objectness.sigmoid()[..., None] * (1 + of_kind.exp()) / 2
            answers = _assigned(self._misfit(pairs) - _OBJECT_WEIGHT * sure, targets["required"])
            within = pairs.shared > 0.5 * area(boxes)[..., None]
            excused = (within & targets["optional"][:, None]).any(dim=3)
        matched, place = answers >= 0, answers.clamp(min=0)
        scene = torch.arange(boxes.shape[1], device=boxes.device)[:, None]

        overlap = Overlap.of(boxes, targets["truth"][scene, place])
        kind = -kinds.gather(3, targets["kind"][scene, place][..., None])[..., 0]
        wanted = matched * (_LEAST_WANTED + (1 - _LEAST_WANTED) * overlap.iou.detach())
        focal = (wanted - objectness.sigmoid()).square() * (
            functional.binary_cross_entropy_with_logits(objectness, wanted, reduction="none")
        )
        total = matched * (self._misfit(overlap) + _KIND_WEIGHT * kind)
        total = total + _OBJECT_WEIGHT * focal * (matched | ~excused)
        matches = matched.sum(dim=(1, 2)).clamp(min=max(2, len(scene) // 2))
        hinted = self.hint.loss((output.hint[:, :1], output.hint[:, 1:]), targets)
        return (total.sum(dim=2) / matches[:, None]).mean(dim=0) + _HINT_WEIGHT * hinted

    def _misfit(self, overlap: Overlap) -> Tensor:
        sides = overlap.truth[..., 2:] - overlap.truth[..., :2]
        # In shares of the tile alone, a speck's box could be far off for next to nothing.
        l1 = (overlap.boxes - overlap.truth).abs().sum(dim=-1) / sides.amax(dim=-1).sqrt()
        apart = overlap.alpha_ciou_loss() if self.alpha_ciou else overlap.giou_loss()
        return _L1_WEIGHT * l1 + _OVERLAP_WEIGHT * apart


def _assigned(costs: Tensor, required: Tensor) -> Tensor:
    """From (stages, batch, proposals, marks) to each proposal's mark, or -1, in one transfer."""
    # A network that has diverged must reach the trainer's check of its gradients.
    on_host = torch.where(required[:, None], costs.nan_to_num(0, 0, 0), torch.inf).cpu().numpy()
    counts = (_ANSWERS[:1] * len(costs) + _ANSWERS)[-len(costs) :]
    answers = [
        [match(scene, count) for scene in stage]
        for stage, count in zip(on_host, counts, strict=True)
    ]
    return torch.from_numpy(np.array(answers)).to(costs.device)


def match(costs: NDArray[np.float32], answers: int) -> Ints:
    """For (proposals, marks): the cheapest way to give each mark up to `answers` proposals.

    Gives each proposal's mark, or -1. A mark whose costs are infinite gets none.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import, and for this network alone.

    marks = np.flatnonzero(np.isfinite(costs[0]))
    marks = np.tile(marks, min(answers, max(1, len(costs) // max(len(marks), 1))))
    proposals, columns = linear_sum_assignment(costs[:, marks])
    chosen = np.full(len(costs), -1, np.int64)
    chosen[proposals] = marks[columns]
    return chosen
