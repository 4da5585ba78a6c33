"""From an ONNX file to what OpenVINO runs on this CPU."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from engines.backends import int8, rewrites
from engines.backends.protocol import BackendError
from engines.backends.runtime import openvino
from engines.cache import recall, remember

DECODED_AT_ONCE = 256


@dataclass(frozen=True)
class Form:
    """How a network is to run: on one square window a call, on one core."""

    size_px: int
    channels: int
    threads: int = 1
    """That may call it at once."""
    ranges: int8.Ranges | None = None
    """The convolutions that they name run in 8-bit integers."""
    fp32: bool = False
    """If not, the rest runs in bf16 on a CPU that has it."""


def read_graph(path: Path, size_px: int, channels: int) -> Any:
    """OpenVINO's graph for one square window."""
    graph = _core().read_model(path)
    graph.reshape([1, size_px, size_px, channels])
    return graph


def compiled(path: Path, form: Form) -> list[Any]:
    """The network, then its decoder if that runs apart."""
    try:
        graph = read_graph(path, form.size_px, form.channels)
        int8.quantise(graph, form.ranges or {})
        rewrites.read_pixels_in_runs(graph, in_integers=bool(form.ranges))
        rewrites.pool_for_means(graph)
        parts = rewrites.split_off_decoder(graph, DECODED_AT_ONCE) or [graph]
        return [_core().compile_model(p, "CPU", _settings(form, i)) for i, p in enumerate(parts)]
    except RuntimeError as error:
        raise BackendError(f"OpenVINO cannot load {path}: {error}") from error


def compiled_or_cached(path: Path, sha256: str, form: Form) -> Sequence[Any]:
    """`sha256` is the file's. Compiling a detector takes most of a cold start."""
    key = f"{_compiler()} {sha256} {form}"
    count = int(recall(key) or 0)
    stored = [recall(f"{key} {index}") for index in range(count)]
    if stored and all(stored):
        return [_core().import_model(s, "CPU", _settings(form, i)) for i, s in enumerate(stored)]
    parts = compiled(path, form)
    for index, part in enumerate(parts):
        part.export_model(content := io.BytesIO())
        remember(f"{key} {index}", content.getvalue())
    remember(key, b"%d" % len(parts))
    return parts


def _settings(form: Form, part: int) -> dict[str, object]:
    threads = {"NUM_STREAMS": form.threads, "INFERENCE_NUM_THREADS": form.threads}
    exact = {"INFERENCE_PRECISION_HINT": "f32"} if form.fp32 or part > 0 else {}
    return threads | exact | {"ENABLE_CPU_PINNING": False}


@cache
def _core() -> Any:
    return openvino.Core()


@cache
def _compiler() -> str:
    """All but the network and its form that the outcome depends on."""
    cpu = (
        _core().get_property("CPU", p) for p in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    )
    code = (Path(file).read_bytes() for file in (int8.__file__, rewrites.__file__, __file__))
    return repr((openvino.__version__, *cpu, *code))
