"""Runs the detector with PyTorch on CUDA: FP16, channels-last, replayed from CUDA graphs."""

from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from engines.backends.protocol import BackendError
from engines.gpu.protocols import FIELDS, MAX_BATCH, USUAL_BATCH, Device
from engines.model import DETECTOR, Model
from networks.architectures import ARCHITECTURES
from networks.blocks import ConvUnit
from networks.detector import Blueprint
from networks.graphs import ScoredBoxes, load_weights

_SIZES = (MAX_BATCH, USUAL_BATCH, 12, 4, 1)
"""A graph's shapes are frozen, so a batch is rounded up to one of these."""
_WARM_UPS = 3


def half_detector(model: Model, fold: bool = True) -> ScoredBoxes:
    """The body in FP16; PyTorch sums in FP32 whatever the type.

    Without `fold` the batch norms are rounded too, which can move a score by 0.1: for timing only.
    """
    card = model.card
    if card.architecture not in ARCHITECTURES:
        raise BackendError(f"there is no PyTorch network for the architecture {card.architecture}")
    network = ARCHITECTURES[card.architecture].build(Blueprint(card.channels, len(card.classes))).eval()
    load_weights(network, model.folder / DETECTOR)
    for unit in [module for module in network.modules() if fold and isinstance(module, ConvUnit)]:
        convolution, norm, _ = unit
        unit[0], unit[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()  # type: ignore
    network.half().to_stride8.register_forward_pre_hook(lambda _, pixels: pixels[0].half())
    return ScoredBoxes(network, card.tile_px).requires_grad_(False)


class TorchRunner:
    def __init__(self, model: Model, _device: Device) -> None:
        if not torch.cuda.is_available():
            raise BackendError(f"PyTorch {torch.__version__} cannot use this GPU and its driver")
        card, pool = model.card, torch.cuda.graph_pool_handle()
        # The graphs point into the weights, so those must stay alive.
        self._detector = half_detector(model).to("cuda", memory_format=torch.channels_last)  # type: ignore[call-overload]
        shape = MAX_BATCH, card.tile_px, card.tile_px, card.channels
        self._tiles = torch.zeros(shape, dtype=torch.uint8, device="cuda")
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
        for size in _SIZES:
            with torch.cuda.stream(side):
                for _ in range(_WARM_UPS):
                    self._detector(self._tiles[:size])
            graph = torch.cuda.CUDAGraph()
            # They can share memory, because each output is copied out before the next replay.
            with torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):
                output = self._detector(self._tiles[:size])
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
