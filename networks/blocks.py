"""Layers that the networks share. Feature maps are (batch, channels, height, width)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Activation = Callable[[int], nn.Module]
"""Makes the activation for a number of channels."""

LEAST_SCORE = 1e-6


def silu(_channels: int) -> nn.Module:
    return nn.SiLU(inplace=True)


def relu(_channels: int) -> nn.Module:
    return nn.ReLU(inplace=True)


def leaky(_channels: int) -> nn.Module:
    return nn.LeakyReLU(0.1, inplace=True)


def mish(_channels: int) -> nn.Module:
    return Mish()


def centred(pixels: Tensor) -> Tensor:
    """uint8 levels as floats about zero, so that a convolution's zero padding is mid-grey."""
    return (pixels.float() - 96) / 64


def to_score(logits: Tensor) -> Tensor:
    """A probability that is never zero, so a back end that returns zeros gives itself away."""
    return logits.float().sigmoid() * (1 - LEAST_SCORE) + LEAST_SCORE


def doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")


def joined(*maps: Tensor) -> Tensor:
    return torch.cat(maps, dim=1)


class Mish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        learning = self.training and x.is_cpu
        y: Tensor = _QuickMish.apply(x) if learning else functional.mish(x)
        return y


class _QuickMish(torch.autograd.Function):
    """On a CPU, torch's own takes half of a YOLOv4 step. This needs one sigmoid in all."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        rising = x.sigmoid()
        gate = (2 - rising).mul_(rising)
        gate = gate.div_(2 - gate)  # tanh(softplus(x))
        context.save_for_backward(torch.ops.aten.tanh_backward(rising.mul_(x), gate).add_(gate))
        return gate.mul_(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        slope: Tensor = context.saved_tensors[0]
        return gradient * slope


class MetaAcon(nn.Module):
    """Channel-wise Meta-ACON (Ma et al., 2021): the input decides how non-linear each channel is.

    The switch has no batch norm, so a batch of one trains and no tile depends on its batch.
    """

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(reduction, channels // reduction)
        self.squeeze = nn.Conv2d(channels, hidden, 1)
        self.expand = nn.Conv2d(hidden, channels, 1)
        self.upper_slope = nn.Parameter(torch.ones(channels))
        self.lower_slope = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        beta = self.expand(self.squeeze(x.mean((2, 3), keepdim=True))).sigmoid()
        gap = (self.upper_slope - self.lower_slope)[:, None, None]
        # d * sigmoid(beta * d) is silu(beta * d) / beta, which runtimes have a fused kernel for.
        beta = beta + 1e-3
        switched: Tensor = functional.silu(x * (beta * gap)) * (1 / beta)
        return switched + x * self.lower_slope[:, None, None]


class ConvUnit(nn.Sequential):
    """Convolution, batch norm and activation. The output is the input's size over the stride."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        activation: Activation,
        stride: int = 1,
        dilation: int = 1,
    ) -> None:
        padding = (dilation * (kernel - 1) + 2 - stride) // 2
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False),
            nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03),
            activation(outputs),
        )


class Bottleneck(nn.Module):
    def __init__(self, channels: int, activation: Activation, residual: bool) -> None:
        super().__init__()
        self.mix = ConvUnit(channels, channels, 1, activation)
        self.spread = ConvUnit(channels, channels, 3, activation)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.spread(self.mix(x))
        return x + y if self.residual else y


class CrossStage(nn.Module):
    """The paper's C3: half of the channels go through `body`, half go around it."""

    def __init__(self, inputs: int, outputs: int, body: nn.Module, activation: Activation) -> None:
        super().__init__()
        self.enter = ConvUnit(inputs, outputs // 2, 1, activation)
        self.body = body
        self.bypass = ConvUnit(inputs, outputs // 2, 1, activation)
        self.leave = ConvUnit(outputs, outputs, 1, activation)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.leave(joined(self.body(self.enter(x)), self.bypass(x)))
        return y


class PyramidPool(nn.Module):
    """SPPF: windows of 5, 9 and 13 cells, from one pooling applied three times."""

    def __init__(self, channels: int, activation: Activation) -> None:
        super().__init__()
        self.enter = ConvUnit(channels, channels // 2, 1, activation)
        self.leave = ConvUnit(channels * 2, channels, 1, activation)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.enter(x)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, stride=1, padding=2))
        y: Tensor = self.leave(joined(*levels))
        return y
