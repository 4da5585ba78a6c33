import pytest
import torch

from networks.architectures import ARCHITECTURES
from networks.attention import CoordinateAttention, TransformerEncoder
from networks.blocks import MetaAcon
from networks.detector import Blueprint
from networks.screen import Screen


def tiles(count, channels=1, size=64):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (count, channels, size, size), dtype=torch.uint8, generator=generator)


def test_the_baseline_has_the_published_size_of_yolov5s():
    network = ARCHITECTURES["yolov5s"].build(Blueprint(channels=3, classes=80))
    weights = (p.numel() for name, p in network.named_parameters() if not name.startswith("hint"))
    assert sum(weights) == 7_235_389


@pytest.mark.parametrize(
    ("name", "absent"),
    [
        ("ayolov5s", set()),
        ("ayolov5s-no-acon", {MetaAcon}),
        ("ayolov5s-no-transformer", {TransformerEncoder}),
        ("ayolov5s-no-attention", {CoordinateAttention}),
        ("yolov5s", {MetaAcon, TransformerEncoder, CoordinateAttention}),
    ],
)
def test_each_addition_can_be_switched_off(name, absent):
    used = {type(module) for module in ARCHITECTURES[name].build(Blueprint(1, 2)).modules()}
    assert {MetaAcon, TransformerEncoder, CoordinateAttention} - used == absent


def test_a_batch_of_one_trains_and_no_tile_depends_on_its_batch():
    network = ARCHITECTURES["ayolov5s-acon-all"].build(Blueprint(channels=3, classes=2))
    raw, hint = network(tiles(1, channels=3))
    (raw.sum() + hint.sum()).backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    batch = tiles(3, channels=3)
    with torch.no_grad():
        torch.testing.assert_close(network.eval()(batch)[0][2:], network(batch[2:])[0])


def test_meta_acon_is_the_papers_formula():
    torch.manual_seed(0)
    acon, x = MetaAcon(32).requires_grad_(False), torch.randn(2, 32, 5, 5)
    p1, p2 = (slope.normal_()[:, None, None] for slope in (acon.upper_slope, acon.lower_slope))
    beta = acon.expand(acon.squeeze(x.mean((2, 3), keepdim=True))).sigmoid()
    expected = (p1 - p2) * x * torch.sigmoid(beta * (p1 - p2) * x) + p2 * x
    torch.testing.assert_close(acon(x), expected, atol=5e-3, rtol=1e-3)


def test_a_zero_prediction_decodes_to_its_anchor_in_its_cell():
    decoder = ARCHITECTURES["yolov5s"].build(Blueprint(1, 2)).decoder(640)
    boxes = decoder((torch.zeros(1, 25200, 7), None))[0]
    assert boxes[3].tolist() == pytest.approx([6, -2, 18, 10, 0.5, 0], abs=1e-5)
    assert boxes[-1].tolist() == pytest.approx([606, 434, 642, 814, 0.5, 0], abs=1e-5)


def test_the_screen_is_blind_to_an_even_change_of_light():
    screen, pixels = Screen(1).eval(), tiles(1) // 2
    with torch.no_grad():
        torch.testing.assert_close(screen(pixels), screen(pixels + 100))
