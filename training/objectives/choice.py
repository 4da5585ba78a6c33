"""From a detector to what it is asked to get right."""

from inspection.records import InputError
from networks.anchor_head import AnchorDetector
from networks.detector import Detector
from networks.multinet import MultiNet
from networks.sparse_rcnn.network import SparseRcnn
from training.objectives.anchored import Anchored
from training.objectives.masked import Masked
from training.objectives.matched import Matched
from training.objectives.protocol import Objective


def objective_for(network: Detector, label_dilation_px: int = 0) -> Objective:
    if label_dilation_px and not isinstance(network, MultiNet):
        raise InputError("--label-dilation is only for --arch multinet, which learns masks")
    match network:
        case AnchorDetector():
            return Anchored.of(network)
        case MultiNet():
            return Masked(network.cell_px, label_dilation_px)
        case SparseRcnn():
            return Matched.of(network)
    raise TypeError(f"{type(network).__name__} has no objective")
