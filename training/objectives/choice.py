"""From a detector to what it is asked to get right."""

from networks.anchor_head import AnchorDetector
from networks.detector import Detector
from training.objectives.anchored import Anchored
from training.objectives.protocol import Objective


def objective_for(network: Detector) -> Objective:
    match network:
        case AnchorDetector():
            return Anchored.of(network)
    raise TypeError(f"{type(network).__name__} has no objective")
