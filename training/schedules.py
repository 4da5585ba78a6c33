"""Optimisers, and how their rates move from the start of a run (0) to its end (1)."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

ScheduleName = Literal["fast", "paper"]

_WARM_UP = 0.02
_WIDEST_ORTHOGONAL = 128


class Schedule:
    """Warm-up, then cosine decay.

    `paper` is the paper's SGD. `fast` is Muon (Jordan et al., 2024) for the convolutions that are
    narrow enough to orthogonalise cheaply on a CPU, and AdamW for all else.
    """

    def __init__(self, name: ScheduleName, network: nn.Module, rate: float) -> None:
        weights = [p for p in network.parameters() if p.ndim > 1]
        others = {"params": [p for p in network.parameters() if p.ndim <= 1], "weight_decay": 0.0}
        self._name = name
        self.optimisers: list[torch.optim.Optimizer]
        if name == "paper":
            self._rate = 0.01
            groups = [{"params": weights, "weight_decay": 5e-4}, others]
            self.optimisers = [torch.optim.SGD(groups, momentum=0.937, nesterov=True)]
        else:
            self._rate = rate
            narrow = {p for p in weights if 16 <= min(len(p), p[0].numel()) <= _WIDEST_ORTHOGONAL}
            groups = [{"params": [p for p in weights if p not in narrow], "pace": 0.4}, others]
            self.optimisers = [
                _Muon([p for p in weights if p in narrow], {"lr": rate, "weight_decay": 0.05}),
                torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.05, fused=True),
            ]

    def step(self, progress: float) -> None:
        """Apply and clear the gradients."""
        warmth = min(1.0, 0.02 + progress / _WARM_UP)
        rate = self._rate * warmth * (0.01 + 0.99 * (1 + math.cos(math.pi * progress)) / 2)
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
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                update = _orthogonalised(weight.grad.lerp(momentum, 0.9).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                size = 0.2 * math.sqrt(max(update.shape))  # The size of a typical Adam step.
                weight.sub_(update.view(weight.shape), alpha=group["lr"] * size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Push all singular values toward 1 by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T.contiguous() if tall else x
