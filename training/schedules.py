"""Optimisers, and how their rates move from the start of a run (0) to its end (1)."""

import math
from collections import defaultdict
from typing import Literal

import torch
from torch import Tensor, nn

from training.machine import has_bf16

ScheduleName = Literal["fast", "paper"]

_WARM_UP = 0.02
_WIDEST_ORTHOGONAL = {"cpu": 128, "cuda": 1024}


class Schedule:
    """Warm-up, then decay.

    `paper` is the paper's SGD under a cosine. `fast` decays in a straight line; it is Muon (Jordan
    et al., 2024) for the weights that are narrow enough to orthogonalise cheaply, else AdamW.
    """

    def __init__(self, name: ScheduleName, network: nn.Module, rate: float) -> None:
        learned = [p for p in network.parameters() if p.requires_grad]
        weights = [p for p in learned if p.ndim > 1]
        others = {"params": [p for p in learned if p.ndim <= 1], "weight_decay": 0.0}
        self._name = name
        self.optimisers: list[torch.optim.Optimizer]
        if name == "paper":
            self._rate = 0.01
            groups = [{"params": weights, "weight_decay": 5e-4}, others]
            self.optimisers = [torch.optim.SGD(groups, momentum=0.937, nesterov=True)]
        else:
            self._rate = rate
            widest = _WIDEST_ORTHOGONAL[weights[0].device.type]
            narrow = {p for p in weights if 16 <= min(len(p), p[0].numel()) <= widest}
            groups = [{"params": [p for p in weights if p not in narrow], "pace": 0.4}, others]
            self.optimisers = [
                _Muon(
                    [{"params": [p for p in weights if p in narrow]}],
                    {"lr": rate, "weight_decay": 0.05},
                ),
                torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.05, fused=True),
            ]

    def step(self, progress: float) -> None:
        """Apply and clear the gradients."""
        warmth = min(1.0, 0.02 + progress / _WARM_UP)
        left = (1 + math.cos(math.pi * progress)) / 2 if self._name == "paper" else 1 - progress
        rate = self._rate * warmth * (0.01 + 0.99 * left)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group.get("pace", 1.0)
                if self._name == "paper":
                    group["momentum"] = 0.8 + (0.937 - 0.8) * warmth
            optimiser.step()
            optimiser.zero_grad()


class _Muon(torch.optim.Optimizer):
    """torch's own takes only matrices and works in bf16, which is slow on most CPUs."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike: defaultdict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                alike[weight.shape].append(weight)
        # Weights of one shape go as one batch, which saves most of the calls.
        for shape, weights in alike.items():
            gradient = torch.stack([weight.grad for weight in weights]).flatten(2)  # type: ignore[misc]
            momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradient))
            update = _orthogonalised(gradient.lerp(momentum.lerp_(gradient, 0.1), 0.9))
            size = 0.2 * math.sqrt(max(update.shape[1:]))  # The size of a typical Adam step.
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(
                weights, update.reshape(-1, *shape).unbind(), alpha=group["lr"] * size
            )


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Push all singular values of each toward 1 by Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices.mT if tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if has_bf16(x.device) else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    update: Tensor = (x.mT if tall else x).float()
    return update
