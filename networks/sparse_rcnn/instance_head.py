"""The second dynamic head: one stage that refines each proposal's feature and box."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from networks.sparse_rcnn.sampling import BINS

_HEADS = 8


class InstanceHead(nn.Module):
    def __init__(self, channels: int, mixed_heads: bool, max_pool_branch: bool) -> None:
        super().__init__()
        self.attention = SpeakingHeads(channels, mixed_heads)
        self.interaction = Interaction(channels, max_pool_branch)
        self.feed_forward = nn.Sequential(
            nn.Linear(channels, 8 * channels), nn.ReLU(), nn.Linear(8 * channels, channels)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(3))
        self.moves = perceptron(channels, 3, 4)
        for weight in self.moves[-1].parameters():
            nn.init.zeros_(weight)

    def forward(self, features: Tensor, regions: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """New features (batch, proposals, channels), and new FP32 boxes as centre and size."""
        features = self.norms[0](features + self.attention(features))
        features = self.norms[1](features + self.interaction(features, regions))
        features = self.norms[2](features + self.feed_forward(features))
        shift, growth = self.moves(features).float().split(2, dim=2)
        centre, size = boxes[..., :2], boxes[..., 2:]
        grown = size * (2 * (growth / 4).tanh()).exp()
        return features, torch.cat((centre + shift * size / 4, grown), dim=2)


class SpeakingHeads(nn.Module):
    """Self-attention. If `mixed`, a learned matrix blends the heads' scores before the softmax."""

    def __init__(self, channels: int, mixed: bool) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(channels, 3 * channels)
        self.mixing = nn.Parameter(torch.eye(_HEADS)) if mixed else None
        self.merge = nn.Linear(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        _, count, channels = features.shape
        projected = self.query_key_value(features).reshape(
            -1, count, 3 * _HEADS, channels // _HEADS
        )
        query, key, value = projected.transpose(1, 2).split(_HEADS, dim=1)
        scores = (query * (channels // _HEADS) ** -0.5) @ key.transpose(2, 3)
        if self.mixing is not None:
            scores = (self.mixing @ scores.flatten(2)).reshape(-1, _HEADS, count, count)
        y: Tensor = self.merge((scores.softmax(dim=3) @ value).transpose(1, 2).flatten(2))
        return y


class Interaction(nn.Module):
    """Each proposal's feature makes two 1 x 1 filters, and they read the proposal's region."""

    def __init__(self, channels: int, max_pool_branch: bool) -> None:
        super().__init__()
        self.inner = max(8, channels // 4)
        self.filters = nn.Linear(channels, 2 * channels * self.inner)
        self.after_first = nn.Sequential(nn.LayerNorm(self.inner), nn.ReLU())
        self.after_second = nn.Sequential(nn.LayerNorm(channels), nn.ReLU())
        self.calibration = nn.Linear(channels, channels) if max_pool_branch else None
        self.leave = nn.Sequential(
            nn.Linear(BINS**2 * channels, channels), nn.LayerNorm(channels), nn.ReLU()
        )
        # All proposals start with much the same filters, so what one learns serves the others.
        with torch.no_grad():
            self.filters.weight.mul_(0.1)
            self.filters.bias.normal_(std=0.3)

    def forward(self, features: Tensor, regions: Tensor) -> Tensor:
        _, count, channels = features.shape
        first, second = self.filters(features).split(channels * self.inner, dim=2)
        fused = self.after_first(regions @ first.reshape(-1, count, channels, self.inner))
        fused = self.after_second(fused @ second.reshape(-1, count, self.inner, channels))
        if self.calibration is not None:
            peaks = functional.max_pool2d(regions.permute(0, 3, 1, 2), (1, BINS**2))
            fused = fused * self.calibration(peaks.permute(0, 2, 3, 1)).sigmoid()
        y: Tensor = self.leave(fused.flatten(2))
        return y


def perceptron(channels: int, hidden_layers: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for _ in range(hidden_layers):
        layers += nn.Linear(channels, channels, bias=False), nn.LayerNorm(channels), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(channels, outputs))
