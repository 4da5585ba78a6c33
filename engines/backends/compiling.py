"""From an ONNX file to what OpenVINO runs on this CPU."""

import hashlib
import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from engines.backends import int8, rewrites
from engines.backends.protocol import BackendError
from engines.backends.runtime import openvino
from engines.cache import recall, remember

DECODED_AT_ONCE = 256
_ONE_THREAD: dict[str, object] = {
    "NUM_STREAMS": 1,
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
}


@dataclass(frozen=True)
class Form:
    """How a network is to run: on one square window a call, on one core."""

    size_px: int
    channels: int
    ranges: int8.Ranges | None = None
    """The convolutions that they name run in 8-bit integers."""
    fp32: bool = False
    """If not, the rest runs in bf16 on a CPU that has it."""


def read_graph(path: Path, size_px: int, channels: int) -> Any:
    """OpenVINO's graph for one square window."""
    graph = _core().read_model(path)
    graph.reshape([1, size_px, size_px, channels])
    return graph


class Part(NamedTuple):
    """A compiled graph. The bytes do not say in which precision it must run."""

    content: bytes
    settings: dict[str, object]

    def new_request(self) -> Any:
        """On a copy of its own, so that it runs in the caller's thread and waits for no other."""
        return _core().import_model(self.content, "CPU", self.settings).create_infer_request()


def compiled(path: Path, form: Form) -> list[Part]:
    """The network, then its decoder if that runs apart."""
    try:
        graph = read_graph(path, form.size_px, form.channels)
        int8.quantise(graph, form.ranges or {})
        rewrites.read_pixels_in_runs(graph, in_integers=bool(form.ranges))
        rewrites.pool_for_means(graph)
        pieces, parts = rewrites.split_off_decoder(graph, DECODED_AT_ONCE) or [graph], []
        for piece, settings in zip(pieces, _settings(form), strict=False):
            _core().compile_model(piece, "CPU", settings).export_model(content := io.BytesIO())
            parts.append(Part(content.getvalue(), settings))
    except (RuntimeError, KeyError) as error:
        raise BackendError(f"OpenVINO cannot load {path}: {error}") from error
    return parts


def compiled_or_cached(path: Path, sha256: str, form: Form) -> list[Part]:
    """`sha256` is the file's. Compiling a detector takes most of a cold start."""
    key = f"{_compiler()} {sha256} {form}"
    stored = [recall(f"{key} {index}") or b"" for index in range(int(recall(key) or 0))]
    if stored and all(stored):
        return list(map(Part, stored, _settings(form)))
    parts = compiled(path, form)
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise BackendError(f"{path} has changed since its model was loaded")
    for index, part in enumerate(parts):
        remember(f"{key} {index}", part.content)
    remember(key, b"%d" % len(parts))
    return parts


def _settings(form: Form) -> tuple[dict[str, object], dict[str, object]]:
    """Of the network, and of its decoder."""
    exact = _ONE_THREAD | {"INFERENCE_PRECISION_HINT": "f32"}
    return exact if form.fp32 else _ONE_THREAD, exact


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
