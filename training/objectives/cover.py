"""Cross-entropy with the share of each pixel that a defect covers."""

from collections.abc import Mapping, Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from training.data.scenes import Scene
from training.objectives.protocol import Targets


class Cover:
    """For logits of (batch, 1, height, width). Inside a mere box, any answer is right."""

    def targets(self, scenes: Sequence[Scene]) -> Targets:
        cover = np.zeros((len(scenes), *scenes[0].pixels.shape[:2]), np.float32)
        weight = np.ones_like(cover)
        for index, scene in enumerate(scenes):
            for mark in scene.marks:
                at = mark.index()
                if mark.boxed:
                    weight[index][at] = 0
                    continue
                cover[index][at] = np.maximum(cover[index][at], mark.cover)
                # A small point matters as much as a large one, and a gap would split a scratch.
                weight[index][at] = np.clip(150 / len(mark.x), 1.5, 3) if mark.required else 1
        return {"cover": cover, "weight": weight}

    def loss(self, output: Tensor, targets: Mapping[str, Tensor]) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(
            output[:, 0].float(), targets["cover"], targets["weight"], reduction="none"
        )
        return 30 * loss.mean(dim=(1, 2)) / len(loss)
