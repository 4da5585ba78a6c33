import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.accuracy import ONLY_AVX2
from benchmarks.command import AOI
from engines import cache
from engines.backends import compiling
from engines.backends.compiling import Form, compiled, compiled_or_cached, read_graph
from engines.backends.cpu_network import CpuNetwork, load_network
from engines.backends.protocol import BackendError, select_candidates
from engines.backends.runtime import openvino
from engines.model import BUNDLED, DETECTOR, OUTLINER, SCREEN, Model, load_model


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.mark.parametrize("file", [DETECTOR, SCREEN, OUTLINER])
def test_a_rewritten_graph_gives_what_the_stored_one_gives(model, file):
    tile, exact = model.known_tile(), {"INFERENCE_PRECISION_HINT": "f32"}
    stored = openvino.Core().compile_model(read_graph(BUNDLED / file, 640, 1), "CPU", exact)
    rewritten = CpuNetwork(compiled(BUNDLED / file, Form(640, 1, fp32=True)))
    np.testing.assert_allclose(rewritten(tile), stored(tile[None].copy())[0][0], atol=0.01)


def test_only_candidates_are_decoded_and_none_is_lost(model):
    detector, tile = load_network(model, DETECTOR, 640, 1), model.known_tile()
    every, some, none = (detector(tile, least) for least in (0, 0.3, 2))
    assert (len(every), len(none)) == (25200, 1)
    assert 1 < len(some) < 100
    assert some[1:].tolist() == every[every[:, 4] >= 0.3].tolist()


@pytest.mark.parametrize("impossible", [0, np.nan])
def test_an_impossible_score_is_not_left_out(model, impossible):
    detector = load_network(model, DETECTOR, 640, 1)
    lane = detector._free.get()
    network = lane._network

    class Failing:
        def infer(self, **options):
            outputs = network.infer(**options)
            outputs[0][0, 12345] = impossible
            return outputs

    lane._network = Failing()
    with pytest.raises(BackendError, match="zero, not finite"):
        select_candidates(lane.run(model.known_tile(), 0.3), 0.3)


def test_the_cache_serves_only_the_same_network_undamaged(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
    compilations = []
    monkeypatch.setattr(compiling, "compiled", lambda *a: compilations.append(a) or compiled(*a))

    def load(sha256=model.card.sha256[OUTLINER], size_px=64):
        before = len(compilations)
        parts = compiled_or_cached(BUNDLED / OUTLINER, sha256, Form(size_px, 1))
        assert CpuNetwork(parts)(np.zeros((8, 8, 1), np.uint8)).shape == (size_px, size_px)
        return len(compilations) - before

    assert [load(), load(), load(size_px=32)] == [1, 0, 1]
    for _ in range(2):
        with pytest.raises(BackendError, match="has changed since"):
            load("the hash of the file that was there before")
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:1000])
    assert [load(), load()] == [1, 0]


def test_the_cache_forgets_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
    for number in range(64):
        cache.remember(str(number), b"x")
        os.utime(cache._path(str(number)), (number, number))
    assert cache.recall("0") == b"x"
    cache.remember("new", b"y")
    assert [cache.recall(key) for key in ("0", "1", "2", "new")] == [b"x", None, b"x", b"y"]


def test_a_processor_with_only_avx2_finds_the_same_defects():
    def defects(*prefix):
        command = [*prefix, AOI, "inspect", "--json", "--dense", BUNDLED / "known-answer.png"]
        done = subprocess.run(command, capture_output=True, check=False)
        return sorted((d["kind"], d["box_xyxy"]) for d in json.loads(done.stdout)["defects"])

    here, limited = defects(), defects(*ONLY_AVX2)
    assert [kind for kind, _ in limited] == [kind for kind, _ in here] != []
    np.testing.assert_allclose([box for _, box in limited], [box for _, box in here], atol=2)


def test_a_network_in_anothers_place_is_refused(model, tmp_path):
    shutil.copy(BUNDLED / OUTLINER, tmp_path / SCREEN)
    card = model.card.model_copy(update={"sha256": {SCREEN: model.card.sha256[OUTLINER]}})
    with pytest.raises(BackendError, match=r"screen\.onnx is another network"):
        load_network(Model(tmp_path, card), SCREEN, 64, 1)


def test_ranges_for_a_layer_that_is_not_there_are_refused():
    with pytest.raises(BackendError, match="cannot load"):
        compiled(BUNDLED / SCREEN, Form(64, 1, {"absent": (0, 1)}))


def test_threads_may_be_the_first_to_touch_a_tensor(model):
    """In a new process, and from the cache, so that nothing else has touched one."""
    load_network(model, OUTLINER, 64, 1)
    program = """
from concurrent.futures import ThreadPoolExecutor
from engines.backends.compiling import Form, compiled_or_cached
from engines.model import BUNDLED, OUTLINER, load_model
(part,) = compiled_or_cached(BUNDLED / OUTLINER, load_model().card.sha256[OUTLINER], Form(64, 1))
tensor, ready = part.new_request().get_input_tensor(), []
def touch(number):
    ready.append(number)
    while len(ready) < 8:  # Spinning, each is waiting to take the GIL.
        pass
    return tensor.data.size
print(sum(ThreadPoolExecutor(8).map(touch, range(8))))
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60) == b"32768\n"
