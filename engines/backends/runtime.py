"""The one place that imports OpenVINO."""

import sys

# Importing OpenVINO sends a usage event and writes an ID into the home folder, unless it cannot
# import its telemetry package. The station is offline and closed.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # Slow to import, and unused.

import openvino  # noqa: E402
import openvino.opset13 as ops  # noqa: E402
from openvino import passes  # noqa: E402

__all__ = ["openvino", "ops", "passes"]
