import logging
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from engines.backends import choice
from engines.backends.protocol import BackendError
from engines.gpu import setups
from engines.gpu.lanes import Setup
from tests.engines.gpu.stand_in import Runner

NO_DRIVER = "there is no NVIDIA driver"


@pytest.fixture
def cpu(monkeypatch):
    class Cpu:
        name = "openvino"

        def __init__(self, *_):
            """Compiles no networks."""

    monkeypatch.setattr(choice, "CpuBackend", Cpu)


def pretend(monkeypatch, why_no_gpu):
    for module in (choice, setups):
        monkeypatch.setattr(module, "why_no_gpu", lambda: why_no_gpu)


@pytest.mark.skipif(not setups.why_no_gpu(), reason="this machine has a GPU")
def test_with_no_gpu_auto_is_silent_and_imports_no_gpu_package():
    script = """
import sys
from engines.backends.choice import open_backend
from engines.model import load_model
from engines.workers import Workers
print(open_backend("auto", load_model(), Workers(1)).name)
print({"cuda", "onnx", "pycuda", "tensorrt", "tensorrt_rtx", "torch"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("openvino\nset()\n", "")


def test_auto_says_why_it_took_the_cpu(cpu, model, monkeypatch, caplog):
    pretend(monkeypatch, NO_DRIVER)
    with caplog.at_level(logging.INFO):
        choice.open_backend("auto", model, None)
    assert caplog.messages == ["the back end is openvino, because there is no NVIDIA driver"]


@pytest.mark.parametrize("name", ["tensorrt", "tensorrt-rtx", "torch"])
def test_a_named_back_end_never_falls_back(model, monkeypatch, name):
    pretend(monkeypatch, NO_DRIVER)
    with pytest.raises(BackendError, match=f"^{name} cannot run: {NO_DRIVER}$"):
        choice.open_backend(name, model, None)


def test_a_gpu_without_its_packages_is_a_warning(cpu, model, monkeypatch, caplog):
    pretend(monkeypatch, None)
    monkeypatch.setitem(sys.modules, "pycuda", None)
    monkeypatch.delitem(sys.modules, "engines.gpu.pycuda_device", raising=False)
    with caplog.at_level(logging.INFO):
        assert choice.open_backend("auto", model, None).name == "openvino"
    assert "tensorrt cannot run: pycuda is missing" in caplog.messages[0]
    assert "pip install '.[gpu]'" in caplog.messages[0]
    assert caplog.records[-1].levelname == "WARNING"


def test_auto_passes_over_a_wrong_answer(machine, model, detect, monkeypatch, caplog):
    def setup(name, model):
        network = (lambda tiles: detect(tiles * 0)) if name == "tensorrt" else detect
        return Setup(name, model, machine.open, partial(Runner, network, 25200), batch=1)

    pretend(monkeypatch, None)
    monkeypatch.setattr(choice, "gpu_setup", setup)
    with caplog.at_level(logging.INFO), closing(choice.open_backend("auto", model, None)) as taken:
        assert taken.name == "tensorrt-rtx"
    assert "tensorrt failed the start-up test" in caplog.messages[0]


@pytest.mark.parametrize(
    ("name", "complaint"), [("tensorrt", "builds only on the GPU"), ("torch", "have engines")]
)
def test_an_engine_that_cannot_be_built_here_is_refused(model, monkeypatch, name, complaint):
    pretend(monkeypatch, NO_DRIVER)
    with pytest.raises(BackendError, match=complaint):
        setups.build_engine(name, model)
