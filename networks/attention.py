"""The two kinds of attention that AYOLOv5s adds."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from networks.blocks import ConvUnit


class TransformerEncoder(nn.Module):
    """Self-attention and an MLP over all cells of a map, each behind a layer norm.

    The convolutions before it carry position, so there is no embedding to tie it to one size.
    """

    def __init__(self, channels: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(channels)
        self.query_key_value = nn.Linear(channels, 3 * channels)
        self.merge = nn.Linear(channels, channels)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.GELU(),
            nn.Linear(2 * channels, channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        cells = x.flatten(2).transpose(1, 2)
        projected = self.query_key_value(self.attention_norm(cells))
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value)
        cells = cells + self.merge(attended.transpose(1, 2).flatten(2))
        y: Tensor = cells + self.mlp(cells)
        return y.transpose(1, 2).reshape(x.shape)


class CoordinateAttention(nn.Module):
    """Weights each row and each column by what it holds on average (Hou et al., 2021)."""

    def __init__(self, channels: int, reduction: int = 32) -> None:
        super().__init__()
        hidden = max(8, channels // reduction)
        self.encode = ConvUnit(channels, hidden, 1, lambda _: nn.Hardswish())
        self.row_gate = nn.Conv2d(hidden, channels, 1)
        self.column_gate = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        profiles = torch.cat((x.mean(3), x.mean(2)), dim=2)[..., None]
        rows, columns = self.encode(profiles).split((height, width), dim=2)
        row_weight = self.row_gate(rows).sigmoid()
        column_weight = self.column_gate(columns).sigmoid().transpose(2, 3)
        y: Tensor = x * row_weight * column_weight
        return y
