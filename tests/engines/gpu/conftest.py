import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

from engines.backends.compiling import Form, compiled
from engines.backends.cpu_network import CpuNetwork
from engines.gpu.kernels import SOURCE
from engines.model import DETECTOR, load_model
from tests.engines.gpu.stand_in import Machine


@pytest.fixture(scope="session")
def host_kernels(tmp_path_factory):
    library = tmp_path_factory.mktemp("kernels") / "kernels.so"
    source = Path(__file__).with_name("host_kernels.c")
    flags = "-O2", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{SOURCE.parent}"
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    return ctypes.PyDLL(str(library))  # It keeps the GIL: the thread indices are global.


@pytest.fixture
def machine(host_kernels):
    machine = Machine(host_kernels)
    yield machine
    assert machine.misuses == []
    assert all(device.closed for device in machine.devices)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def detect(model):
    """The bundled detector on the CPU, unquantised. It runs once for each distinct tile."""
    network, seen = CpuNetwork(compiled(model.folder / DETECTOR, Form(640, 1))), {}

    def output(tile):
        key = tile.tobytes()
        if key not in seen:
            seen[key] = network(tile).copy()
        return seen[key]

    return lambda tiles: np.stack([output(tile) for tile in tiles])
