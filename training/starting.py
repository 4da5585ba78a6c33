"""Builds a run's networks, and gives them their first weights."""

from dataclasses import dataclass
from pathlib import Path

from torch import nn

from engines import model as folder_layout
from engines.card import Build, Training
from engines.model import load_model
from inspection.records import InputError
from networks.architectures import ARCHITECTURES
from networks.detector import Blueprint, Detector
from networks.graphs import read_weights
from networks.outliner import Outliner
from networks.screen import Screen
from training.data.dataset import Dataset
from training.planning import Plan, same_task

STARTER = Path(__file__).with_name("starter.onnx")
_STARTERS = {
    "ayolov5s": (folder_layout.BUNDLED / folder_layout.DETECTOR, "the bundled model"),
    "ayolov5n": (STARTER, "the bundled starter, trained on synthetic materials"),
}


@dataclass(frozen=True)
class Networks:
    screen: Screen
    outliner: nn.Module
    detector: Detector
    started_from: str | None
    trained_before: Training | None
    """Of the user's model that they start from."""


def start_networks(plan: Plan, data: Dataset) -> Networks:
    order, architecture = plan.order, ARCHITECTURES[plan.architecture]
    detector = architecture.build(Blueprint(data.channels, len(data.classes), **dict(plan.build)))
    screen, own_outliner = Screen(data.channels), detector.outliner()
    outliner = own_outliner or Outliner(data.channels)
    origin, trained_before = None, None
    if order.start_from:
        model = load_model(order.start_from)
        keep_head = (
            same_task(model, data) and plan.build.anchors == (model.card.build or Build()).anchors
        )
        if _transfer(detector, model.folder / folder_layout.DETECTOR, keep_head) < 0.5:
            raise InputError(
                f"--from {order.start_from} holds another network than {plan.architecture} "
                f"at width {plan.build.width:g}"
            )
        origin = f"the model {model.card.name} ({model.sha256[:12]})"
        trained_before = model.card.trained_on
    elif not order.from_scratch:
        path, origin = _STARTERS.get(plan.architecture, (None, None))
        if not (path and plan.build.width == architecture.width):
            origin = detector.load_outside_weights()
        else:
            _transfer(detector, path, keep_head=False)
    folder = order.start_from or folder_layout.BUNDLED
    if not (order.from_scratch and "screen" in plan.shares):
        _transfer(screen, folder / folder_layout.SCREEN)
    if not (own_outliner or (order.from_scratch and "outliner" in plan.shares)):
        _transfer(outliner, folder / folder_layout.OUTLINER)
    return Networks(screen, outliner, detector, origin, trained_before)


def _transfer(network: nn.Module, path: Path, keep_head: bool = True) -> float:
    """Copy the weights that fit, grey to colour and back too. Gives the share that did."""
    ours, copied = network.state_dict(), 0
    for name, theirs in read_weights(path).items():
        if name not in ours or (name.startswith("head.") and not keep_head):
            continue
        own = ours[name]
        if own.ndim == theirs.ndim == 4 and {own.shape[1], theirs.shape[1]} == {1, 3}:
            theirs = (
                theirs.float().sum(dim=1, keepdim=True).repeat(1, own.shape[1], 1, 1) / own.shape[1]
            )
        if own.shape == theirs.shape:
            copied += own.copy_(theirs).numel()
    return copied / sum(values.numel() for values in ours.values())
