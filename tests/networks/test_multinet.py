import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional

from engines.backends.protocol import select_candidates
from inspection.detections import detections_in
from inspection.geometry import Box
from inspection.recipes import Scale, Thresholds
from inspection.records import InputError
from inspection.rows import Strip
from inspection.stitching import stitch
from inspection.tiling import Grid
from inspection.tracing import Tracer
from networks.architectures import ARCHITECTURES
from networks.detector import Blueprint
from networks.mask_boxes import MaskBoxes
from networks.multinet import LightCnn, to_pixels
from tests.networks.learning import assert_learned, overfit, scenes, tiles
from training.data.scenes import Mark, Scene
from training.objectives.choice import objective_for

KINDS = ("stain", "crack")


def multinet(width=1, shrink=1):
    torch.manual_seed(0)
    return ARCHITECTURES["multinet"].build(Blueprint(1, 2, width, shrink))


def test_three_paths_end_at_stride_8_with_16_channels_and_hold_six_light_blocks():
    segmenter = multinet().outliner()
    for path in (segmenter.contour, segmenter.detail, segmenter.fine_detail):
        assert path(torch.zeros(2, 1, 64, 64)).shape == (2, 16, 8, 8)
    assert segmenter.contour[0](torch.zeros(2, 1, 64, 64)).shape == (2, 1, 32, 32)
    assert sum(isinstance(module, LightCnn) for module in segmenter.modules()) == 6


def test_a_light_block_adds_three_fields_to_the_identity():
    block, spike = LightCnn(1).eval().requires_grad_(False), torch.zeros(1, 1, 7, 7)
    spike[..., 3, 3] = 1
    for field in block.fields:
        field.weight.fill_(1)
    assert block(spike)[0, 0, 3].tolist() == pytest.approx([0, 1, 2, 4, 2, 1, 0], abs=0.01)
    assert block(-spike)[0, 0, 3, 3].item() == pytest.approx(-0.4, abs=0.01)


@pytest.mark.parametrize("shrink", [1, 2, 4])
def test_the_outliner_gives_a_logit_for_each_pixel(shrink):
    pixels = tiles().permute(0, 3, 1, 2)
    assert multinet(0.25, shrink).outliner()(pixels).shape == (4, 1, 64, 64)


def test_labels_are_filled_and_dilated_and_a_cut_off_sliver_is_not_judged():
    sliver = Mark(0, np.array([63]), np.array([0]), np.ones(1, np.float32), required=False)
    scene = Scene(scenes()[0].pixels, (Mark.of_box(1, Box(20, 20, 30, 24)), sliver))
    for dilation_px, area in ((0, 10 * 4), (9, 18 * 12)):
        targets = objective_for(multinet(0.25), dilation_px).targets([scene])
        assert targets["mask"].sum() == area
        assert targets["mask_weight"][0, 0, 63] == 0
        assert np.argwhere(targets["cell_kind"][0] == 1).tolist() == [[2, 2], [2, 3]]
    with pytest.raises(InputError, match="only for --arch multinet"):
        objective_for(ARCHITECTURES["ayolov5p"].build(Blueprint(1, 2, 0.05)), 9)


def test_it_overfits_a_few_images():
    network = multinet(0.25)
    assert_learned(overfit(network, steps=40, rate=0.02))
    drawn = (network.outliner()(tiles().permute(0, 3, 1, 2))[:, 0] > 0).numpy()
    labelled = np.stack([scene.labelled() for scene in scenes()])
    assert (drawn & labelled).sum() / (drawn | labelled).sum() > 0.7


def segmented(pixels):
    """Stands in for the network: what is bright is a defect, and a crack if it is white."""
    levels = torch.from_numpy(np.array(pixels[None, None, ..., 0])).float()
    share = functional.avg_pool2d((levels > 0).float(), 8)
    white = functional.max_pool2d((levels == 255).float(), 8)
    return 16 * share - 8, torch.cat((1 - white, white), dim=1)


def inspected(frame, tile_px=256):
    """The path of a panel's tiles through the decoder, the tracer and the stitching."""
    region, decoder = Box(0, 0, *frame.shape[1::-1]), MaskBoxes(tile_px, 8)
    grid, strip, detections = Grid(region, tile_px, 32), Strip(), []
    strip.extend(region, frame, keep_rows=len(frame))
    for tile in (tile for band in grid.bands for tile in grid.tiles(band)):
        candidates = select_candidates(decoder(segmented(strip.cut(tile)))[0].numpy(), 0.02)[0]
        found = detections_in(tile, candidates, KINDS)
        assert len(found) == len(candidates)  # No duplicate is left for NMS.
        detections += found

    def outliner(windows):
        return [to_pixels(segmented(w)[0], 8).sigmoid()[0, 0].numpy() for w in windows]

    tracer = Tracer(region, outliner)
    tracer.trace(strip, (detection.box for detection in detections))
    settings = Thresholds(review=0.3, reject=0.6), Scale(across=1, along=1)
    return detections, [s.defect for s in stitch(detections, tracer.outlines(), KINDS, *settings)]


def test_each_connected_mask_is_one_measured_defect_across_tiles():
    frame = np.zeros((704, 704, 1), np.uint8)
    cv2.circle(frame, (330, 330), 230, 200, -1)  # Wider than a tile; it fills the middle one.
    cv2.line(frame, (20, 600), (680, 680), 255, 12)
    frame[24:40, 24:40] = frame[24:40, 72:88] = 200
    detections, (left, right, blob, crack) = inspected(frame)
    assert len(detections) <= 9 + 3 + 2  # One for each tile that a thing lies in.
    assert all(defect.outlined for defect in (left, right, blob, crack))
    assert (left.box_xyxy, right.box_xyxy) == ((24, 24, 40, 40), (72, 24, 88, 40))
    assert (blob.kind, crack.kind) == KINDS
    assert (blob.length_px, blob.width_px) == pytest.approx((460, 460), abs=8)
    assert crack.length_px == pytest.approx(677, abs=20)
    assert crack.width_px == pytest.approx(13, abs=2)


def test_a_speck_inside_a_ring_and_a_winding_crack_are_each_one_defect():
    frame = np.zeros((256, 480, 1), np.uint8)
    cv2.circle(frame, (100, 128), 70, 200, 16)
    frame[120:136, 96:112] = 200
    turns = [(x, y) for i, x in enumerate(range(264, 470, 48)) for y in (16, 240)[:: (-1) ** i]]
    cv2.polylines(frame, [np.array(turns)], False, 255, 14)
    _, (crack, ring, speck) = inspected(frame)
    assert speck.box_xyxy == (96, 120, 112, 136)
    assert ring.box_xyxy.width == pytest.approx(156, abs=6)
    assert crack.box_xyxy == pytest.approx((257, 9, 464, 248), abs=2)


def test_a_box_ends_where_the_mask_does_and_a_faint_mask_has_one_too():
    logits = torch.full((1, 1, 8, 8), -9.0)
    logits[..., 1:3, 1:3], logits[..., 6, 6] = 27, -1
    rows = MaskBoxes(64, 8)((logits, torch.zeros(1, 2, 8, 8)))[0]
    strong, faint = rows[rows[:, 4] > 1e-5].tolist()
    assert strong == pytest.approx([6, 6, 26, 26, 1, 0], abs=0.01)
    assert faint == pytest.approx([51.14, 51.14, 52.86, 52.86, 0.269, 0], abs=0.01)
    assert rows[:, 4].min() > 0
