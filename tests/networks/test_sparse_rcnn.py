import logging
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from torch.nn import functional
from torchvision import ops

from inspection.geometry import Box
from networks.architectures import ARCHITECTURES
from networks.detector import Blueprint
from networks.sparse_rcnn.backbone import ResNet
from networks.sparse_rcnn.dynamic_blocks import DynamicBlock
from networks.sparse_rcnn.instance_head import SpeakingHeads
from networks.sparse_rcnn.network import Design, SparseRcnn, Stages
from networks.sparse_rcnn.pyramids import Pathway
from networks.sparse_rcnn.sampling import deformed, pooled
from tests.networks.learning import assert_learned, losses, overfit, scenes
from training.data.scenes import Mark, Scene
from training.objectives.choice import objective_for
from training.objectives.masked import Masked
from training.objectives.matched import Matched, match
from training.objectives.overlap import Overlap


def on_paper(name):
    with torch.device("meta"):
        return ARCHITECTURES[name].build(Blueprint(3, 80))


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("", (3, 6, 6, 6, True)),
        ("-no-grid", (0, 6, 6, 6, True)),
        ("-no-dynamic-blocks", (3, 0, 6, 6, True)),
        ("-no-mixing", (3, 6, 0, 6, True)),
        ("-no-max-pool", (3, 6, 6, 0, True)),
        ("-no-alpha-ciou", (3, 6, 6, 6, False)),
        ("-plain", (0, 0, 0, 0, False)),
    ],
)
def test_each_addition_can_be_switched_off(variant, expected):
    network = on_paper("sparse-rcnn-18" + variant)
    used = [type(module) for module in network.modules()]
    assert len(network.stages) == 6
    assert expected == (
        used.count(Pathway),
        used.count(DynamicBlock),
        sum(stage.attention.mixing is not None for stage in network.stages),
        sum(stage.interaction.calibration is not None for stage in network.stages),
        objective_for(network).alpha_ciou,
    )


def test_with_no_additions_it_has_the_published_size_of_sparse_rcnn():
    network = on_paper("sparse-rcnn-plain")
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(106e6, rel=0.01)
    assert network.proposal_features.shape == (100, 256)


def test_pooling_is_roi_align_on_the_level_that_suits_the_box():
    torch.manual_seed(0)
    maps = [torch.randn(1, 3, side, side) for side in (64, 32, 16, 8)]
    for level, side_px in enumerate((40, 80, 160)):
        box = torch.tensor([[[130, 120, side_px * 1.25, side_px * 0.8]]])
        xyxy = ops.box_convert(box[0], "cxcywh", "xyxy")
        expected = ops.roi_align(maps[level], [xyxy], 7, 1 / (4 << level), 1, aligned=True)
        got = pooled(maps, box / 256)[0]
        torch.testing.assert_close(got, expected.flatten(2).transpose(1, 2), atol=1e-4, rtol=0)


def test_deformed_sampling_is_a_modulated_deformable_convolution():
    torch.manual_seed(0)
    x, kernel = torch.randn(2, 4, 6, 6), torch.randn(5, 4, 3, 3)
    offsets, weights = torch.randn(2, 9, 2, 6, 6), torch.rand(2, 9, 6, 6)
    y_first = offsets.flip(2).flatten(1, 2)
    expected = ops.deform_conv2d(x, y_first, kernel, padding=1, mask=weights)
    got = functional.conv2d(deformed(x, offsets.flatten(1, 2), weights), kernel.view(5, 36, 1, 1))
    torch.testing.assert_close(got, expected, atol=1e-4, rtol=0)


@torch.no_grad()
def test_heads_are_mixed_before_the_softmax():
    torch.manual_seed(0)
    attention, x = SpeakingHeads(16, mixed=True), torch.randn(2, 5, 16)
    usual = torch.nn.MultiheadAttention(16, 8, batch_first=True)
    usual.in_proj_weight, usual.in_proj_bias = attention.query_key_value.parameters()
    usual.out_proj = attention.merge
    torch.testing.assert_close(attention(x), usual(x, x, x)[0])
    attention.mixing.zero_()  # Before the softmax, that gives even weights; after it, none.
    values = attention.query_key_value(x)[..., 32:].mean(dim=1, keepdim=True)
    torch.testing.assert_close(attention(x), attention.merge(values).expand(-1, 5, -1))


def test_the_overlap_losses_are_the_published_ones():
    boxes, truth = torch.tensor([[0.0, 0, 4, 2], [0, 0, 1, 3]]), torch.tensor([[2.0, 0, 6, 2]] * 2)
    overlap = Overlap.of(boxes, truth)
    torch.testing.assert_close(overlap.giou_loss(), ops.generalized_box_iou_loss(boxes, truth))
    apart = ops.distance_box_iou_loss(boxes, truth) - 1 + overlap.iou
    shape = ops.complete_box_iou_loss(boxes, truth) - ops.distance_box_iou_loss(boxes, truth)
    assert overlap.alpha_ciou_loss()[0].item() == pytest.approx(1 - 1 / 3**3 + 0.1**3)
    torch.testing.assert_close(overlap.alpha_ciou_loss(), 1 - overlap.iou**3 + apart**3 + shape**3)


def test_matching_is_cheapest_in_total_and_copes_with_more_marks_than_proposals():
    costs = np.array([[1, 2, np.inf], [2, 9, np.inf], [8, 8, np.inf], [7, 9, np.inf]])
    assert match(costs, 1).tolist() == [1, 0, -1, -1]
    assert match(costs, 4).tolist() == [1, 0, 1, 0]
    assert match(costs[:1], 4).tolist() == [0]
    assert match(costs[:, 2:], 4).tolist() == [-1] * 4


def test_a_duplicate_is_an_error_but_finding_a_cut_off_sliver_is_not():
    sliver = replace(Mark.of_box(0, Box(48, 48, 64, 64)), required=False)
    shown = [Scene(scenes()[0].pixels, (Mark.of_box(0, Box(0, 0, 16, 16)), sliver))]

    def loss(second_centre):
        boxes = torch.tensor([[[8, 8, 16, 16], [*second_centre, 16, 16]]]) / 64
        output = Stages((boxes,), (torch.full((1, 2, 2), 9.0),), torch.zeros(1, 2, 8, 8))
        return losses(lambda _: output, Matched(True, Masked(8)), shown).item()

    assert loss((8, 8)) > loss((56, 56)) + 5


def test_every_weight_learns_under_bf16_even_from_a_good_image_alone():
    network = SparseRcnn(Design(18, 2, 1, stages=2), Blueprint(1, 2, 1 / 32))
    network.to(memory_format=torch.channels_last)

    def in_bf16(pixels):
        with torch.autocast("cpu", torch.bfloat16):
            return network(pixels)

    for shown in (scenes()[:1], scenes()[3:]):
        network.zero_grad()
        loss = losses(in_bf16, objective_for(network), shown)
        loss.sum().backward()
        assert (loss.dtype, loss.shape) == (torch.float32, (1,))
        assert all(weight.grad.isfinite().all() for weight in network.parameters())


def test_it_overfits_a_few_images():
    torch.manual_seed(0)
    network = SparseRcnn(Design(18, 1, 1, stages=2), Blueprint(1, 2, 1 / 16))
    network.backbone.requires_grad_(False)  # It would take most of the time.
    assert_learned(overfit(network, steps=50, rate=0.01))


def test_the_backbone_takes_timms_weights_and_does_without_them_offline(monkeypatch, caplog):
    theirs = timm.create_model("resnet18.a1_in1k", in_chans=1, num_classes=0).eval()
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: theirs)
    backbone, levels = ResNet(18, 1).eval(), torch.randn(1, 1, 32, 32)
    assert backbone.load_imagenet() == "ImageNet weights timm/resnet18.a1_in1k"
    torch.testing.assert_close(backbone(levels)[-1], theirs.forward_features(levels))

    def offline(*_, **__):
        raise FileNotFoundError("not in the cache")

    monkeypatch.setattr(timm, "create_model", offline)
    with caplog.at_level(logging.WARNING):
        assert backbone.load_imagenet() is None
    assert "starts at random" in caplog.text


def test_sampling_for_training_gives_the_values_and_gradients_of_grid_sample():
    torch.manual_seed(0)
    maps = [torch.randn(2, 5, side, side) for side in (24, 12, 6, 3)]
    boxes = torch.cat((torch.rand(2, 30, 2), 0.05 + 1.1 * torch.rand(2, 30, 2)), dim=2)
    learning = [x.clone().requires_grad_() for x in maps]
    torch.testing.assert_close(pooled(learning, boxes), pooled(maps, boxes), atol=1e-4, rtol=0)

    offsets = (2 * torch.randn(2, 18, 12, 12)).requires_grad_()
    weights = torch.rand(2, 9, 12, 12, requires_grad=True)
    quick, plain = (
        torch.autograd.grad(deformed(x[1], offsets, weights).square().sum(), (offsets, weights))
        for x in (learning, maps)
    )
    torch.testing.assert_close(quick, plain, atol=1e-3, rtol=1e-3)
