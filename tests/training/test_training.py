import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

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
from networks.architectures import ARCHITECTURES
from networks.detector import Blueprint
from networks.graphs import ScoredBoxes, Scores, load_weights, read_weights
from networks.screen import Screen
from tests.scenery import dot, plate
from training.data.catalog import read_catalog
from training.data.folder import FolderData
from training.data.simulated import SimulatedPlates
from training.lessons import screen_lesson
from training.machine import Machine
from training.parity import Reference
from training.planning import Order, make_plan
from training.run import train_model
from training.starting import STARTER, start_networks
from training.trainer import Setting, train_lesson

QUIET = SimpleNamespace(say=lambda *_: None, advance=lambda *_: None)


def steps(network, checkpoint, schedule, count):
    losses, setting = [], Setting(schedule=schedule, steps=count)
    run = screen_lesson(network), SimulatedPlates(), 1, checkpoint
    return train_lesson(*run, lambda progress, _: losses.append(progress.loss), setting), losses


def colour_folder(folder, masks=True):
    for name in ("images", "masks")[: 1 + masks]:
        (folder / name).mkdir(parents=True)
    for index in range(4):
        grey = dot(plate(768, 128, index), 60 + 150 * index, 60, 11 * masks + 1)
        Image.fromarray(np.dstack((grey, grey, grey // 2))).save(folder / f"images/{index}.png")
        if masks:
            Image.fromarray(grey > 200).save(folder / f"masks/{index}_mask.png")
    return FolderData(read_catalog(folder, use="training"))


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
    network = ARCHITECTURES["ayolov5s"].build(Blueprint(1, 2)).eval()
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


@pytest.mark.parametrize(("minutes", "cores", "chosen"), [(20, 2, "ayolov5n"), (60, 8, "ayolov5s")])
def test_the_network_is_sized_to_the_time(tmp_path, minutes, cores, chosen):
    plan = make_plan(Order(data="d"), colour_folder(tmp_path), minutes, Machine(cores=cores))
    assert (plan.architecture, set(plan.shares)) == (chosen, {"outliner", "detector"})


def test_a_colour_model_starts_from_the_grey_starter_and_sees_grey_alike(tmp_path):
    data = colour_folder(tmp_path)
    networks = start_networks(make_plan(Order(data="d"), data, 1, Machine()), data)
    ours, name = networks.detector.state_dict(), "to_stride8.0.0.weight"
    torch.testing.assert_close(ours[name].sum(1, keepdim=True), read_weights(STARTER)[name].float())
    order = Order(data="d", architecture="yolov4", start_from=BUNDLED)
    with pytest.raises(InputError, match="holds another network"):
        start_networks(make_plan(order, data, 1, Machine()), data)


def test_a_run_resumes_only_on_the_same_data_and_a_refused_one_claims_nothing(tmp_path):
    data, other = colour_folder(tmp_path / "a/d"), colour_folder(tmp_path / "b/d", masks=False)

    def train(data, **options):
        order = Order(data=data.fingerprint, **options)
        train_model(data, order, tmp_path / "model", 0.01, time.monotonic(), QUIET)

    for dilation_px in (9, 5):
        with pytest.raises(InputError, match="only for --arch multinet"):
            train(data, label_dilation_px=dilation_px)
    (tmp_path / "model/checkpoints/detector.pt").touch()
    with pytest.raises(InputError, match="other data or settings"):
        train(other, label_dilation_px=5)


@pytest.mark.parametrize(
    ("held_out", "found", "proven"), [(5, 0, False), (5, 1, True), (4, 0, True)]
)
def test_a_model_that_is_blind_to_one_class_is_not_proven(held_out, found, proven):
    card = load_model().card
    kind = card.classes[0].model_copy(update={"held_out": held_out, "found": found})
    assert card.model_copy(update={"classes": (kind, card.classes[1])}).proven == proven


def test_two_processes_train_a_day_one_model_that_says_so_and_passes_nothing_yet(tmp_path):
    data, out = colour_folder(tmp_path / "good", masks=False), tmp_path / "model"
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"
    loopback = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    train = Path(sys.executable).with_name("aoi"), "train", tmp_path / "good", "--out", out
    options = "--arch", "ayolov5p", "--steps", "2", "--minutes", "0.01"
    run = subprocess.run(
        [sys.executable, *torchrun, *loopback, *train, *options],
        capture_output=True,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("Wrote") == 1

    model = load_model(out)
    assert (model.card.channels, model.card.tile_px, model.card.screen.threshold) == (3, 128, None)
    trained_on = json.loads((out / "card.json").read_text())["trained_on"]
    assert (trained_on["simulated_only"], trained_on["painted_only"]) == (False, True)
    assert trained_on["steps"] == {"outliner": 2, "detector": 2}
    assert {"curves.png", "predictions.png"} < {path.name for path in out.iterdir()}
    with Inspector(model) as inspector:
        rows = ArrayRows(np.asarray(Image.open(tmp_path / "good/images/0.png")))
        result = inspector.inspect(rows, Recipe(name="r")).result
    assert result.verdict in ("REVIEW", "NG")
    assert result.coverage.tiles_to_detector == 7
    graph = onnx.load(out / "detector.onnx").graph
    assert {t.data_type for t in graph.initializer if len(t.dims) == 4} == {
        onnx.TensorProto.FLOAT16
    }
    assert b"site-packages" not in (out / "detector.onnx").read_bytes()
    with pytest.raises(InputError, match="not empty"):
        train_model(data, Order(data="d"), out, 0.01, time.monotonic(), QUIET)
