"""Every detector, by the name that `--arch` takes and a model card records."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from networks.ayolov5 import Ayolov5, Design
from networks.detector import Blueprint, Detector


@dataclass(frozen=True)
class Architecture:
    build: Callable[[Blueprint], Detector]
    anchor_counts: tuple[int, ...] = ()
    """For each level, finest first. Empty for a network with no anchors."""
    width: float | None = None
    """The width that the name stands for. With None, the trainer fits it to the time."""
    diou_nms: bool = False
    """Whether duplicates are told apart by the distance of their centres as well as by IoU."""


def _ayolov5(design: Design, width: float | None = None) -> Architecture:
    return Architecture(partial(Ayolov5, design), (3, 3, 3), width)


_PLAIN = Design(transformer=False, coordinate_attention=False, meta_acon_strides=())

ARCHITECTURES = {
    "ayolov5s": _ayolov5(Design(), 1),
    "ayolov5n": _ayolov5(Design(), 0.5),
    "ayolov5p": _ayolov5(Design(), 0.25),
    "ayolov5s-acon16": _ayolov5(Design(meta_acon_strides=(16, 32)), 1),
    "ayolov5s-acon-all": _ayolov5(Design(meta_acon_strides=(2, 4, 8, 16, 32)), 1),
    "ayolov5s-no-acon": _ayolov5(Design(meta_acon_strides=()), 1),
    "ayolov5s-no-transformer": _ayolov5(Design(transformer=False), 1),
    "ayolov5s-no-attention": _ayolov5(Design(coordinate_attention=False), 1),
    "yolov5s-transformer": _ayolov5(Design(coordinate_attention=False, meta_acon_strides=()), 1),
    "yolov5s": _ayolov5(_PLAIN, 1),
}
