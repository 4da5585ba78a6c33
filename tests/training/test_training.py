import time

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

from engines.model import BUNDLED, load_model
from engines.pipeline import Inspector
from inspection.recipes import Recipe
from inspection.records import InputError
from inspection.rows import ArrayRows
from networks.ayolov5 import ARCHITECTURES, Ayolov5
from networks.graphs import ScoredBoxes, Scores, load_weights
from networks.screen import Screen
from tests.scenery import dot, plate
from training.data.masks import MaskFolder
from training.data.simulated import SimulatedPlates
from training.lessons import screen_lesson
from training.parity import Reference
from training.run import Plan, train_model
from training.trainer import train_lesson

PLAN = Plan(data="d", architecture="ayolov5s", schedule="fast", seed=0, start_from=None)


def steps(network, checkpoint, schedule, count):
    """Train for a number of steps, on a clock that ticks once a step."""
    losses = []
    run = screen_lesson(network), SimulatedPlates(), count, checkpoint
    done = train_lesson(*run, lambda p: losses.append(p.loss), schedule, clock=lambda: len(losses))
    return done, losses


@pytest.mark.parametrize("schedule", ["fast", "paper"])
def test_the_loss_falls_and_a_run_resumes_where_it_stopped(tmp_path, schedule):
    torch.manual_seed(0)
    first, second = Screen(1), Screen(1)
    progress, losses = steps(first, tmp_path / "screen.pt", schedule, 20)
    assert losses[-1] < losses[1]
    assert steps(second, tmp_path / "screen.pt", schedule, 20) == (progress, [])
    torch.testing.assert_close(second.state_dict(), first.state_dict())
    assert steps(second, tmp_path / "screen.pt", schedule, 23)[0].steps > progress.steps


def test_the_bundled_weights_load_back_into_pytorch_and_agree():
    network = Ayolov5(ARCHITECTURES["ayolov5s"], 1, 2).eval()
    load_weights(network, BUNDLED / "detector.onnx")
    tile = dot(plate(640, 640), 200, 300)[..., None]
    reference = Reference(ScoredBoxes(network, 640), [tile])
    ranges = load_model().card.int8_ranges["detector.onnx"]
    assert reference.agrees_with(BUNDLED / "detector.onnx", ranges)
    assert not reference.agrees_with(BUNDLED / "detector.onnx", dict.fromkeys(ranges, (0, 0.1)))
    (boxes,) = reference.outputs
    assert boxes[boxes[:, 4].argmax()].tolist() == pytest.approx([197, 297, 204, 304, 1, 0], abs=2)


def test_an_export_that_turns_a_borderline_tile_is_refused():
    network = Screen(1).eval()
    load_weights(network, BUNDLED / "screen.onnx")
    tile = dot(plate(640, 640), 200, 300)[..., None]
    Reference(Scores(network), [tile]).check(BUNDLED / "screen.onnx")
    network.layers[-1].bias.data += 8
    with pytest.raises(InputError, match="the export was refused"):
        Reference(Scores(network), [tile]).check(BUNDLED / "screen.onnx")


def test_a_barely_trained_colour_model_exports_runs_dense_and_passes_nothing(tmp_path):
    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
    for index in range(4):
        grey = dot(plate(256, 128, index), 60, 60, 11)
        Image.fromarray(np.dstack((grey, grey, grey // 2))).save(tmp_path / f"images/{index}.png")
        Image.fromarray(grey > 200).save(tmp_path / f"masks/{index}_mask.png")
    out = tmp_path / "model"
    train_model(MaskFolder(tmp_path), PLAN, out, 0.01, time.monotonic(), lambda *_: None)

    model = load_model(out)
    assert (model.card.channels, model.card.tile_px, model.card.screen.threshold) == (3, 128, None)
    assert not model.card.trained_on.simulated_only
    with Inspector(model) as inspector:
        rows = ArrayRows(np.asarray(Image.open(tmp_path / "images/0.png")))
        result = inspector.inspect(rows, Recipe(name="r")).result
    assert result.verdict in ("REVIEW", "NG")
    assert result.coverage.tiles_to_detector == 3
    graph = onnx.load(out / "detector.onnx").graph
    assert {t.data_type for t in graph.initializer if len(t.dims) == 4} == {
        onnx.TensorProto.FLOAT16
    }
    assert b"site-packages" not in (out / "detector.onnx").read_bytes()
    with pytest.raises(InputError, match="not empty"):
        train_model(MaskFolder(tmp_path), PLAN, out, 0.01, time.monotonic(), lambda *_: None)
