"""Every detector, by the name that `--arch` takes and a model card records."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from networks import yolov4
from networks.ayolov5 import Ayolov5, Design
from networks.detector import Blueprint, Detector
from networks.multinet import MultiNet
from networks.sparse_rcnn import network as sparse


@dataclass(frozen=True)
class Learning:
    """What the optimiser must know of a network."""

    rate: float = 5e-3
    """The highest, under the fast schedule."""
    paces: tuple[tuple[str, float], ...] = ()
    """Layers, by how their names start, that learn at only a share of the rate."""
    paper: Literal["SGD", "Adam", "AdamW"] = "SGD"


@dataclass(frozen=True)
class Architecture:
    build: Callable[[Blueprint], Detector]
    anchor_counts: tuple[int, ...] = ()
    """For each level, finest first. Empty for a network with no anchors."""
    width: float | None = None
    """The width that the name stands for. With None, the trainer fits it to the time."""
    diou_nms: bool = False
    """Whether duplicates are told apart by the distance of their centres as well as by IoU."""
    learning: Learning = field(default_factory=Learning)
    whole_tiles: bool = False
    """Whether it must be trained on whole tiles, because it places things by shares of one."""


def _ayolov5(design: Design, width: float | None = None) -> Architecture:
    return Architecture(partial(Ayolov5, design), (3, 3, 3), width)


def _yolov4(design: yolov4.Design, diou_nms: bool = False) -> Architecture:
    counts = tuple(map(len, design.anchors))
    return Architecture(partial(yolov4.Yolov4, design), counts, diou_nms=diou_nms)


def _sparse_rcnn(design: sparse.Design) -> Architecture:
    learning = Learning(1e-3, (("backbone.", 0.3),), "AdamW")
    return Architecture(partial(sparse.SparseRcnn, design), learning=learning, whole_tiles=True)


_PLAIN = Design(transformer=False, coordinate_attention=False, meta_acon_strides=())
_SPARSE_VARIANTS = {
    "": sparse.Design(),
    "-no-grid": sparse.Design(grid_pathways=0),
    "-no-dynamic-blocks": sparse.Design(dynamic_blocks=0),
    "-no-mixing": sparse.Design(mixed_heads=False),
    "-no-max-pool": sparse.Design(max_pool_branch=False),
    "-no-alpha-ciou": sparse.Design(alpha_ciou=False),
    "-plain": sparse.Design(
        grid_pathways=0,
        dynamic_blocks=0,
        mixed_heads=False,
        max_pool_branch=False,
        alpha_ciou=False,
    ),
}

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
    "yolov4": _yolov4(yolov4.Design()),
    "yolov4-pruned-1": _yolov4(yolov4.PRUNED_1),
    "yolov4-pruned-2": _yolov4(yolov4.PRUNED_2),
    "yolov4-pruned-3": _yolov4(yolov4.PRUNED_3),
    "yolov4-p2": _yolov4(yolov4.FOUR_SCALES, diou_nms=True),
    "multinet": Architecture(MultiNet, width=1, learning=Learning(paper="Adam")),
    **{
        name + variant: _sparse_rcnn(replace(design, resnet=resnet))
        for name, resnet in (("sparse-rcnn", 50), ("sparse-rcnn-18", 18))
        for variant, design in _SPARSE_VARIANTS.items()
    },
}
