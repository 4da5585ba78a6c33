"""Runs the detector with PyTorch on CUDA: FP16, channels-last, compiled, and replayed as graphs."""

import logging
import os
from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from engines.backends.protocol import BackendError
from engines.cache import cache_folder
from engines.card import Build
from engines.gpu.protocols import FIELDS, MAX_BATCH, USUAL_BATCH, Device
from engines.model import DETECTOR, Model
from networks.architectures import ARCHITECTURES
from networks.blocks import ConvUnit
from networks.detector import Blueprint, Detector
from networks.graphs import ScoredBoxes, load_weights

_log = logging.getLogger(__name__)
_SIZES = (MAX_BATCH, USUAL_BATCH, 12, 6, 2)
"""A graph's shapes are frozen, so a batch is rounded up to one of these."""
_WARM_UPS = 3


def load_detector(model: Model) -> Detector:
    card = model.card
    if card.architecture not in ARCHITECTURES:
        raise BackendError(f"there is no PyTorch network for the architecture {card.architecture}")
    blueprint = Blueprint(card.channels, len(card.classes), **dict(card.build or Build()))
    network = ARCHITECTURES[card.architecture].build(blueprint).eval()
    load_weights(network, model.folder / DETECTOR)
    return network.requires_grad_(False)


class HalfDetector(nn.Module):
    """Convolutions and matrix products run in FP16; what needs the range stays in FP32."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        network = load_detector(model)
        for unit in [module for module in network.modules() if isinstance(module, ConvUnit)]:
            fused: nn.Conv2d = fuse_conv_bn_eval(unit[0], unit[1])  # type: ignore
            is_stem = (fused.kernel_size, fused.stride) == ((6, 6), (2, 2))
            unit[0], unit[1] = _DeepStem(fused) if is_stem else fused, nn.Identity()
        for module in network.modules():
            if isinstance(module, nn.Conv2d):
                module.half()
        self._graph = ScoredBoxes(network, model.card.tile_px)
        self.requires_grad_(False)

    def forward(self, tiles: Tensor) -> Tensor:
        with torch.autocast(tiles.device.type, torch.float16):
            boxes: Tensor = self._graph(tiles)
        return boxes


class _DeepStem(nn.Module):
    """A 6 x 6 convolution of stride 2, as a 3 x 3 one over 2 x 2 pixels stacked into channels.

    Tensor cores take channels in eights, so over one grey channel they would be nearly idle.
    """

    def __init__(self, stem: nn.Conv2d) -> None:
        super().__init__()
        weight = self._stacked(stem.weight.detach())
        self.convolution = nn.Conv2d(weight.shape[1], len(weight), 3, padding=1)
        self.convolution.load_state_dict({"weight": weight, "bias": stem.bias})

    def forward(self, levels: Tensor) -> Tensor:
        y: Tensor = self.convolution(
            self._stacked(levels).contiguous(memory_format=torch.channels_last)
        )
        return y

    @staticmethod
    def _stacked(x: Tensor) -> Tensor:
        return functional.pad(
            functional.pixel_unshuffle(x, 2), (0, 0, 0, 0, 0, -4 * x.shape[1] % 8)
        )


class TorchRunner:
    def __init__(self, model: Model, _device: Device) -> None:
        if not torch.cuda.is_available():
            raise BackendError(f"PyTorch {torch.__version__} cannot use this GPU and its driver")
        _log.info("compiling the detector with PyTorch, which can take a minute the first time")
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_folder() / "torch")
        card, pool = model.card, torch.cuda.graph_pool_handle()
        # The graphs point into the weights, so those must stay alive.
        detector = HalfDetector(model).to("cuda", memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._detector = torch.compile(detector)
        shape = MAX_BATCH, card.tile_px, card.tile_px, card.channels
        self._tiles = torch.zeros(shape, dtype=torch.uint8, device="cuda")
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
        for size in _SIZES:
            tiles = self._tiles[:size].detach()
            # So that it is compiled only once.
            torch._dynamo.mark_dynamic(tiles, 0, min=min(_SIZES), max=MAX_BATCH)
            with torch.cuda.stream(side):
                for _ in range(_WARM_UPS):
                    self._detector(tiles)
            graph = torch.cuda.CUDAGraph()
            # They can share memory, because each output is copied out before the next replay.
            with torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):
                output = self._detector(tiles)
            self._graphs[size] = graph, output
        torch.cuda.synchronize()
        self.predictions = int(output.shape[1])

    def run(self, tiles: int, output: int, count: int, stream: int) -> None:
        graph, result = self._graphs[min(size for size in _SIZES if size >= count)]
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):  # type: ignore[no-untyped-call]
            self._tiles[:count].copy_(_view(tiles, (count, *self._tiles.shape[1:]), "|u1"))
            graph.replay()
            _view(output, (count, self.predictions, FIELDS), "<f4").copy_(result[:count])

    def close(self) -> None:
        del self._graphs, self._tiles, self._detector


def _view(pointer: int, shape: tuple[int, ...], typestr: str) -> Tensor:
    interface = {"data": (pointer, False), "shape": shape, "typestr": typestr, "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")
