"""Optimisers, and how their rates move from the start of a run (0) to its end (1)."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from networks.architectures import Learning
from training.machine import has_bf16

ScheduleName = Literal["fast", "paper"]
Group = dict[str, Any]

_WARM_UP = 0.02
_WIDEST_ORTHOGONAL = {"cpu": 128, "cuda": 1024}
_PAPERS: dict[str, tuple[float, float, Callable[[list[Group]], torch.optim.Optimizer]]] = {
    "SGD": (0.01, 5e-4, partial(torch.optim.SGD, momentum=0.937, nesterov=True)),
    "Adam": (1e-3, 0, torch.optim.Adam),
    "AdamW": (1e-4, 1e-4, torch.optim.AdamW),
}
"""The highest rate, the weight decay, and the optimiser."""


class Schedule:
    """Warm-up, then decay.

    `paper` is the paper's optimiser under a cosine. `fast` decays in a straight line; it is Muon
    (Jordan et al., 2024) for the weights that are cheap to orthogonalise, else AdamW.
    """

    def __init__(self, name: ScheduleName, network: nn.Module, learning: Learning) -> None:
        paces = {
            weight: next((pace for start, pace in learning.paces if layer.startswith(start)), 1.0)
            for layer, weight in network.named_parameters()
        }
        vectors = [weight for weight in paces if weight.ndim <= 1]
        weights = [weight for weight in paces if weight.ndim > 1]

        def groups(chosen: list[nn.Parameter], decay: float, factor: float = 1) -> list[Group]:
            by_pace: defaultdict[float, list[Tensor]] = defaultdict(list)
            for weight in chosen:
                by_pace[paces[weight] * factor].append(weight)
            return [{"params": w, "pace": p, "weight_decay": decay} for p, w in by_pace.items()]

        self._name = name
        self.optimisers: list[torch.optim.Optimizer]
        if name == "paper":
            self._rate, decay, make = _PAPERS[learning.paper]
            self.optimisers = [make(groups(weights, decay) + groups(vectors, 0))]
        else:
            self._rate, widest = learning.rate, _WIDEST_ORTHOGONAL[weights[0].device.type]
            narrow = {w for w in weights if 16 <= min(len(w), w[0].numel()) <= widest}
            wide = groups([w for w in weights if w not in narrow], 0.05, 0.4)
            self.optimisers = [
                torch.optim.AdamW(wide + groups(vectors, 0), betas=(0.9, 0.99), fused=True)
            ]
            if narrow:
                self.optimisers.append(_Muon(groups([w for w in weights if w in narrow], 0.05), {}))

    def step(self, progress: float) -> None:
        """Apply and clear the gradients."""
        warmth = min(1.0, 0.02 + progress / _WARM_UP)
        left = (1 + math.cos(math.pi * progress)) / 2 if self._name == "paper" else 1 - progress
        rate = self._rate * warmth * (0.01 + 0.99 * left)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["pace"]
                if "momentum" in group:
                    group["momentum"] = 0.8 + (0.937 - 0.8) * warmth
            optimiser.step()
            optimiser.zero_grad()


class _Muon(torch.optim.Optimizer):
    """torch's own takes only matrices and works in bf16, which is slow on most CPUs."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            self._step(group)

    def _step(self, group: Group) -> None:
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
