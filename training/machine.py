"""What trains: this process's device and cores, and its place among those of `torchrun`."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

import torch
from torch import distributed

from engines.workers import usable_cores

Value = TypeVar("Value")

_LARGEST_BATCH_FACTOR = 12
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Machine:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    cores: int = 1
    rank: int = 0
    processes: int = 1

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def loaders(self) -> int:
        """A CPU gains nothing from loading in other processes: they would share its cores."""
        return self.cores - 1 if self.on_gpu else 0

    @property
    def batch_factor(self) -> int:
        """A GPU takes as long over a small batch as over one that keeps every loader busy."""
        return min(self.loaders + 3, _LARGEST_BATCH_FACTOR) if self.on_gpu else 1

    def agreed(self, value: Value) -> Value:
        """The first process's value. Every process must ask."""
        values = [value]
        if self.processes > 1:
            distributed.broadcast_object_list(values)
        return values[0]


@contextmanager
def this_machine() -> Iterator[Machine]:
    """Under `torchrun`, the processes work together until this is left."""
    local_rank, here = (
        int(os.environ.get(f"LOCAL_{n}", d)) for n, d in (("RANK", 0), ("WORLD_SIZE", 1))
    )
    device = torch.device(f"cuda:{local_rank}" if torch.cuda.is_available() else "cpu")
    cores = max(usable_cores() // here, 1)
    torch.set_num_threads(1 if device.type == "cuda" else cores)
    _keep_freed_memory()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if "WORLD_SIZE" not in os.environ:
        yield Machine(device, cores)
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield Machine(device, cores, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _keep_freed_memory() -> None:
    """Else glibc unmaps each step's tensors, and the next spends up to a quarter on page faults."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


@cache
def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()
