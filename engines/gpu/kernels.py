"""Compiles kernels.cu with NVRTC, which needs neither a GPU nor the CUDA toolkit."""

from pathlib import Path
from typing import Any

from cuda.bindings import nvrtc

from engines.backends.protocol import BackendError

SOURCE = Path(__file__).with_name("kernels.cu")


def compile_kernels(major: int, minor: int) -> bytes:
    """Machine code for one compute capability."""
    (program,) = _checked(nvrtc.nvrtcCreateProgram(SOURCE.read_bytes(), b"kernels.cu", 0, [], []))

    def fetch(get_size: Any, get: Any) -> bytes:
        buffer = bytearray(*_checked(get_size(program)))
        _checked(get(program, buffer))
        return bytes(buffer)

    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, 1, [f"-arch=sm_{major}{minor}".encode()])
        if status:
            log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode()
            raise BackendError(
                f"the kernels do not compile for compute capability {major}.{minor}: "
                + log.rstrip("\0\n")
            )
        return fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _checked(answer: tuple[Any, ...]) -> tuple[Any, ...]:
    if answer[0]:
        raise BackendError(f"NVRTC failed: {answer[0].name}")
    return answer[1:]
