"""CIoU, objectness and class losses for the predictions of an anchor head."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from networks.anchor_head import AnchorDetector, Priors, decode_boxes, priors
from networks.detector import Anchors
from training.data.scenes import Ints, Mark, Scene
from training.objectives.presence import Presence, touched
from training.objectives.protocol import Targets

_ANCHOR_RATIO = 3.0
_BESIDE_WEIGHT = 0.2
"""How much a false answer counts in a cell that a defect's own pixels touch."""
_BOX_GROWTH_PX = 1.0
_HINT_WEIGHT = 0.3
_BOXED_HINT_WEIGHT = 0.03
"""A box says only roughly which cells are clear."""
_AROUND = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
_BOX_WEIGHT, _KIND_WEIGHT, _OBJECT_WEIGHT = 2.0, 1.5, 1 / 20


@dataclass(frozen=True)
class Anchored:
    strides: tuple[int, ...]
    anchors: Anchors
    hint: Presence

    @classmethod
    def of(cls, network: AnchorDetector) -> Self:
        return cls(
            network.head.strides, network.head.anchors, Presence(8 * network.blueprint.shrink)
        )

    def targets(self, scenes: Sequence[Scene]) -> Targets:
        size = len(scenes[0].pixels)
        weight = np.stack([self._background_weight(scene) for scene in scenes])
        owners = [(i, m) for i, scene in enumerate(scenes) for m in scene.marks if m.required]
        answering = [self._answering(mark, size) for _, mark in owners]
        counts = np.array([len(chosen) for chosen in answering], np.int64)
        owner = np.repeat(np.arange(len(owners)), counts)
        image = np.array([index for index, _ in owners], np.int64)[owner]
        chosen = np.concatenate([np.zeros(0, np.int64), *answering])
        weight[image, chosen] = np.maximum(1, 4 / counts[owner])
        boxed = np.array([mark.boxed for _, mark in owners], np.float32)
        return self.hint.targets(scenes) | {
            "weight": weight,
            "image": image,
            "chosen": chosen,
            "share": (1 / counts[owner]).astype(np.float32),
            "kind": np.array([mark.kind for _, mark in owners], np.int64)[owner],
            "truth": np.array([m.box_xyxy for _, m in owners], np.float32).reshape(-1, 4)[owner],
            "boxed": boxed[owner],
            "priors": np.stack(
                [p.numpy()[chosen] for p in priors(self.strides, self.anchors, size)]
            ),
            "hint_weight": np.array([_BOXED_HINT_WEIGHT if boxed.any() else _HINT_WEIGHT], "f"),
        }

    def loss(self, output: tuple[Tensor, Tensor], targets: Mapping[str, Tensor]) -> Tensor:
        raw, hint = output
        image, chosen = targets["image"], targets["chosen"]
        positive = raw[image, chosen]
        boxes = decode_boxes(positive, Priors(*targets["priors"]))
        # Grown a little, the box of a 2 px scratch overlaps its prediction and so gives a gradient.
        ciou = complete_box_iou_loss(_grown(boxes), _grown(targets["truth"]))
        kind = functional.cross_entropy(positive[:, 5:], targets["kind"], reduction="none")
        # Where no pixels will refine the box, the best-fitting of several must score highest.
        wanted = 1 - targets["boxed"] * ciou.detach().clamp(0, 0.9)
        target = torch.zeros_like(targets["weight"]).index_put((image, chosen), wanted)
        objectness = functional.binary_cross_entropy_with_logits(
            raw[..., 4], target, targets["weight"], reduction="none"
        ).sum(dim=1)
        fit = targets["share"] * (_BOX_WEIGHT * ciou + _KIND_WEIGHT * kind)
        total = (_OBJECT_WEIGHT * objectness).index_add(0, image, fit)
        hinted = targets["hint_weight"] * self.hint.loss(hint, targets)
        return total / max(len(targets["counts"]), 10) + hinted

    def _background_weight(self, scene: Scene) -> NDArray[np.float32]:
        outlined = [mark for mark in scene.marks if not mark.boxed]
        optional = [mark for mark in scene.marks if not mark.required]
        levels = []
        for stride, anchors in zip(self.strides, self.anchors, strict=True):
            side = len(scene.pixels) // stride
            weight = np.where(touched(outlined, stride, side), _BESIDE_WEIGHT, 1)
            weight[touched(optional, stride, side)] = 0
            levels.append(np.repeat(weight.ravel(), len(anchors)))
        return np.concatenate(levels).astype(np.float32)

    def _answering(self, mark: Mark, size_px: int) -> Ints:
        """The predictions that must find a mark: on it, near its middle, and of its shape."""
        left, top, right, bottom = mark.box_xyxy
        wh, middle = (
            np.array((right - left, bottom - top)),
            np.array((left + right, top + bottom)) / 2,
        )
        misfit = [np.abs(np.log(np.maximum(wh, 8) / level)).max(axis=1) for level in self.anchors]
        limit = max(np.log(_ANCHOR_RATIO), min(level.min() for level in misfit))
        own = np.stack(mark.core, axis=1) + 0.5
        chosen, first = [], 0
        for stride, anchors, level in zip(self.strides, self.anchors, misfit, strict=True):
            side = size_px // stride
            for anchor in np.flatnonzero(level <= limit):
                if mark.boxed:
                    reach = np.minimum(wh / 2, stride / 2) * _AROUND
                    xy = (middle + reach).clip(0, size_px - 1)
                else:
                    leeway = np.minimum(wh / 4, 0.4 * np.array(anchors[anchor])).clip(stride / 2)
                    distance = (np.abs(own - middle) / leeway).max(axis=1)
                    xy = own[distance <= max(1, distance.min())]
                cells = np.unique((xy // stride).astype(np.int64) @ (1, side))
                chosen.append(first + cells * len(anchors) + anchor)
            first += side * side * len(anchors)
        return np.concatenate(chosen)


def _grown(boxes: Tensor) -> Tensor:
    return torch.cat((boxes[:, :2] - _BOX_GROWTH_PX, boxes[:, 2:] + _BOX_GROWTH_PX), dim=1)
