import numpy as np
import pytest
import torch

from inspection.detections import detections_in
from inspection.geometry import Box
from networks.architectures import ARCHITECTURES
from networks.blocks import Mish
from networks.detector import Blueprint
from networks.graphs import ScoredBoxes
from networks.yolov4 import BottomUp, Residual, SpatialPool
from tests.networks.learning import assert_learned, overfit, tiles


def narrow(name, **settings):
    torch.manual_seed(0)
    return ARCHITECTURES[name].build(Blueprint(1, 2, 1 / 32, **settings))


def test_the_baseline_has_the_published_size_of_yolov4():
    with torch.device("meta"):
        network = ARCHITECTURES["yolov4"].build(Blueprint(3, 80))
    weights = (p.numel() for name, p in network.named_parameters() if not name.startswith("hint"))
    assert sum(weights) == 64_363_101


@pytest.mark.parametrize(
    ("name", "strides", "stages", "residuals", "pools", "bottom_ups"),
    [
        ("yolov4", (8, 16, 32), 5, 23, 1, 2),
        ("yolov4-pruned-1", (8, 16), 5, 23, 1, 1),
        ("yolov4-pruned-2", (8, 16), 5, 12, 0, 0),
        ("yolov4-pruned-3", (8, 16), 4, 10, 0, 0),
        ("yolov4-p2", (4, 8, 16, 32), 5, 23, 1, 3),
    ],
)
def test_each_form_has_its_papers_parts(name, strides, stages, residuals, pools, bottom_ups):
    network = narrow(name)
    used = [type(module) for module in network.modules()]
    assert (network.head.strides, len(network.stages)) == (strides, stages)
    assert [*map(used.count, (Residual, SpatialPool, BottomUp))] == [residuals, pools, bottom_ups]
    assert ARCHITECTURES[name].anchor_counts == (3,) * len(strides)
    assert ARCHITECTURES[name].diou_nms == (name == "yolov4-p2")

    raw, hint = network(tiles().permute(0, 3, 1, 2))
    assert raw.shape == (4, sum(3 * (64 // stride) ** 2 for stride in strides), 7)
    (raw.sum() + hint.sum()).backward()
    assert all(weight.grad is not None for weight in network.parameters())


def test_a_shrunk_network_gives_boxes_in_the_tiles_pixels():
    boxes = ScoredBoxes(narrow("yolov4-pruned-3", shrink=2), 64)(tiles())[0]
    assert ((boxes[-1, :2] + boxes[-1, 2:4]) / 2).tolist() == pytest.approx([48, 48], abs=6)


@pytest.mark.parametrize("name", ["yolov4-pruned-3", "yolov4-p2"])
def test_it_overfits_a_few_images(name):
    anchors = (((16, 16), (26, 16), (16, 26)),) * len(ARCHITECTURES[name].anchor_counts)
    assert_learned(overfit(narrow(name, anchors=anchors), steps=50, rate=0.04))


@pytest.mark.parametrize(
    ("second", "by_iou", "by_diou"),
    [
        ((2, 0, 102, 10), 1, 1),
        ((31, 0, 131, 10), 1, 2),  # IoU 0.527, less 0.056 for the distance of the centres.
        ((40, 0, 140, 10), 2, 2),
        ((0, 50, 100, 60), 2, 2),
    ],
)
def test_diou_nms_keeps_overlapping_boxes_whose_centres_lie_apart(second, by_iou, by_diou):
    candidates = np.array([(*second, 0.6, 0), (0, 0, 100, 10, 0.9, 0)], np.float32)
    for diou_nms, count in ((False, by_iou), (True, by_diou)):
        found = detections_in(Box(0, 0, 640, 640), candidates, ("scratch", "spot"), diou_nms)
        assert [d.box for d in found] == [(0, 0, 100, 10), second][:count]


def test_mish_in_training_has_torchs_values_and_slope():
    x = torch.linspace(-30, 30, 601, requires_grad=True)
    ours, theirs = Mish().train()(x), torch.nn.functional.mish(x)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)))
