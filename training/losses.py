"""What each network is asked to get right. A loss is one value a scene, to be added up."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from networks.anchor_head import AnchorHead, Priors, decode_boxes
from training.data.scenes import Mark, Scene

_ANCHOR_RATIO = 3.0
_BESIDE_WEIGHT = 0.2
"""How much a false answer counts in a cell that a defect touches."""
_BOX_GROWTH_PX = 1.0


def detection_loss(raw: Tensor, head: AnchorHead, scenes: Sequence[Scene]) -> Tensor:
    """CIoU, objectness and class losses of raw predictions (batch, predictions, fields)."""
    size = scenes[0].pixels.shape[0]
    weight = np.ones(raw.shape[:2], np.float32)
    answers: list[tuple[int, Mark, NDArray[np.int64]]] = []
    for index, scene in enumerate(scenes):
        weight[index] = _background_weight(scene, head)
        answers += [(index, m, _answering(m, head, size)) for m in scene.marks if m.required]
    target = np.zeros_like(weight)
    for index, _, chosen in answers:
        target[index, chosen], weight[index, chosen] = 1, max(1, 4 / len(chosen))

    def tensor(values: object) -> Tensor:
        return torch.as_tensor(values, device=raw.device)

    objectness = functional.binary_cross_entropy_with_logits(
        raw[..., 4], tensor(target), tensor(weight), reduction="none"
    ).sum(dim=1)
    if not answers:
        return objectness / 80
    counts = [len(chosen) for *_, chosen in answers]
    image = np.repeat([index for index, *_ in answers], counts)
    chosen = np.concatenate([chosen for *_, chosen in answers])
    share = tensor(np.repeat(1 / np.array(counts, np.float32), counts))
    kinds = tensor(np.repeat([mark.kind for _, mark, _ in answers], counts))
    truth = tensor(np.repeat([mark.box_xyxy for _, mark, _ in answers], counts, axis=0)).float()
    positive = raw[image, chosen]
    boxes = decode_boxes(positive, Priors(*(tensor(p[chosen]) for p in head.priors(size))))
    # Grown a little, the box of a 2 px scratch overlaps its prediction and so gives a gradient.
    growth = tensor([-1, -1, 1, 1]) * _BOX_GROWTH_PX
    ciou = complete_box_iou_loss(boxes + growth, truth + growth)
    kind = functional.cross_entropy(positive[:, 5:], kinds, reduction="none")
    total = (objectness / 8).index_add(0, tensor(image), share * (2 * ciou + 0.5 * kind))
    return total / max(len(answers), 10)


def presence_loss(logits: Tensor, scenes: Sequence[Scene], miss_cost: float = 1.0) -> Tensor:
    """Each defect must raise one of its cells (batch, 1, rows, columns); no other may rise."""
    logits, device = logits[:, 0].float(), logits.device
    stride = scenes[0].pixels.shape[0] // logits.shape[1]
    clear = np.stack([~_touched(scene, stride, widen=True) for scene in scenes])
    false = (functional.softplus(logits) * torch.as_tensor(clear, device=device)).sum(dim=(1, 2))
    marks = [(i, mark) for i, scene in enumerate(scenes) for mark in scene.marks if mark.required]
    if not marks:
        return false / 10
    cells = [
        np.unique(_cells(*mark.core, stride, logits.shape[2])) + index * logits[0].numel()
        for index, mark in marks
    ]
    counts = torch.as_tensor([len(c) for c in cells], device=device)
    owner = torch.repeat_interleave(counts)
    raised = logits.flatten()[np.concatenate(cells)]
    best = raised.new_zeros(len(marks)).scatter_reduce(0, owner, raised, "amax", include_self=False)
    missed = (miss_cost * functional.softplus(2 - best)).index_add(
        0, owner, 0.3 * functional.softplus(-raised) / counts[owner]
    )
    scene_of_mark = torch.as_tensor([index for index, _ in marks], device=device)
    return false.index_add(0, scene_of_mark, missed) / max(len(marks), 10)


def outline_loss(logits: Tensor, scenes: Sequence[Scene]) -> Tensor:
    """Cross-entropy of logits (batch, 1, height, width) with the share of each pixel covered."""
    cover = np.zeros(logits.shape, np.float32)
    weight = np.ones_like(cover)
    for index, scene in enumerate(scenes):
        for mark in scene.marks:
            at = index, 0, mark.y, mark.x
            cover[at] = np.maximum(cover[at], mark.cover)
            # A small point matters as much as a large one, and a gap would split a scratch.
            weight[at] = np.clip(150 / len(mark.x), 1.5, 3) if mark.required else 1
    target, weights = (torch.as_tensor(a, device=logits.device) for a in (cover, weight))
    loss = functional.binary_cross_entropy_with_logits(
        logits.float(), target, weights, reduction="none"
    )
    return 30 * loss.mean(dim=(1, 2, 3)) / len(scenes)


def _cells(x: NDArray[np.int64], y: NDArray[np.int64], stride: int, side: int) -> NDArray[np.int64]:
    return y // stride * side + x // stride


def _touched(scene: Scene, stride: int, widen: bool, required: bool = True) -> NDArray[np.bool_]:
    """Cells that a mark touches; with `required` off, only marks that need not be found count."""
    side = scene.pixels.shape[0] // stride
    cells = np.zeros((side, side), np.uint8)
    for mark in scene.marks:
        if required or not mark.required:
            cells[mark.y // stride, mark.x // stride] = 1
    return np.asarray(cv2.dilate(cells, np.ones((3, 3), np.uint8)) if widen else cells) > 0


def _background_weight(scene: Scene, head: AnchorHead) -> NDArray[np.float32]:
    levels = []
    for stride, anchors in zip(head.strides, head.anchors, strict=True):
        weight = np.where(_touched(scene, stride, widen=False), _BESIDE_WEIGHT, 1)
        weight[_touched(scene, stride, widen=False, required=False)] = 0
        levels.append(np.repeat(weight.ravel(), len(anchors)))
    return np.concatenate(levels).astype(np.float32)


def _answering(mark: Mark, head: AnchorHead, size_px: int) -> NDArray[np.int64]:
    """The predictions that must find a mark: on its pixels, near its middle, and of its shape."""
    left, top, right, bottom = mark.box_xyxy
    wh = np.array((right - left, bottom - top))
    x, y = mark.core
    off_centre = np.abs(np.stack((x, y), axis=1) + 0.5 - ((left + right) / 2, (top + bottom) / 2))
    misfit = [
        np.abs(np.log(np.maximum(wh, 8) / np.array(anchors))).max(axis=1)
        for anchors in head.anchors
    ]
    limit = max(np.log(_ANCHOR_RATIO), min(level.min() for level in misfit))
    chosen, first = [], 0
    for stride, anchors, level in zip(head.strides, head.anchors, misfit, strict=True):
        side = size_px // stride
        for anchor in np.flatnonzero(level <= limit):
            leeway = np.maximum(np.minimum(wh / 4, 0.4 * np.array(anchors[anchor])), stride / 2)
            distance = (off_centre / leeway).max(axis=1)
            central = distance <= max(1, distance.min())
            cells = np.unique(_cells(x[central], y[central], stride, side))
            chosen.append(first + cells * len(anchors) + anchor)
        first += side * side * len(anchors)
    return np.concatenate(chosen)
