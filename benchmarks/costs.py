"""What a model's detector costs."""

import statistics
import time

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from engines.backends.cpu_network import load_network
from engines.gpu.torch_runner import load_detector
from engines.model import DETECTOR, Model


def costs(model: Model) -> tuple[str, str, str]:
    """Millions of weights, billions of operations for a tile, and tiles a second on one core."""
    network, card = load_detector(model), model.card
    weights = sum(w.numel() for name, w in network.named_parameters() if "hint." not in name)
    tile = np.random.default_rng(0).integers(256, size=(*[card.tile_px] * 2, card.channels))
    with FlopCounterMode(display=False) as counter:
        network(torch.from_numpy(tile).permute(2, 0, 1)[None])
    detector, tile_s = load_network(model, DETECTOR, card.tile_px, 1), []
    for _ in range(15):
        started_s = time.perf_counter()
        detector(tile)
        tile_s.append(time.perf_counter() - started_s)
    operations = counter.get_total_flops()
    return f"{weights / 1e6:.2f}", f"{operations / 1e9:.2f}", f"{1 / statistics.median(tile_s):.1f}"
