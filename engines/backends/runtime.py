"""The one place that imports OpenVINO."""

import sys

import numpy as np

# Importing OpenVINO sends a usage event and writes an ID into the home folder, unless it cannot
# import its telemetry package. The station is offline and closed.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # Slow to import, and unused.

import openvino  # noqa: E402
import openvino.opset13 as ops  # noqa: E402
from openvino import passes  # noqa: E402

# The bindings build their tables of NumPy types at first use, under a C++ lock, and let go of the
# GIL meanwhile. Two threads that are first together deadlock, so this one is first alone.
_ = openvino.Tensor(np.zeros(1, np.uint8)).data

__all__ = ["openvino", "ops", "passes"]
