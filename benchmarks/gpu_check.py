"""Shows that this machine's GPU gives the CPU's results with the bundled model, and times it."""

import json
import logging
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer
from numpy.typing import NDArray

from benchmarks.command import target
from camera.simulator.plates import FRAME_WH, PLATE, SimulatedFrame
from engines.backends.cpu import CpuBackend
from engines.backends.protocol import Backend, BackendError, Request, select_candidates
from engines.gpu.backend import GpuBackend
from engines.gpu.lanes import LANES, Lanes, Setup
from engines.gpu.protocols import FIELDS, USUAL_BATCH
from engines.gpu.setups import gpu_setup
from engines.model import Model, load_model
from engines.pipeline import Inspector, Options
from inspection.detections import detections_in
from inspection.geometry import Box
from inspection.recipes import Recipe, Roi
from inspection.results import Result, Verdict
from inspection.rows import ArrayRows, Pixels
from inspection.tiling import Grid

_REQUEST = Request(least_score=0.3, screen_threshold=None, rank=1)
_SCORE_TOLERANCE = 0.05
_MOST_GROWTH_MB = {"gpu": 16, "host": 64}
_LEAST_SPEED_UP = 2

Finding = tuple[str, str, str, bool]
"""A check's name, what was measured, what was wanted, and whether that was met."""


@dataclass(frozen=True)
class Scale:
    frame_wh: tuple[int, int] = FRAME_WH
    plate: Box = PLATE
    defects: int = 8
    panels: int = 20


def main(
    backend: Annotated[str, typer.Option(help="tensorrt, tensorrt-rtx, torch or auto.")] = "auto",
    out: Path = Path("benchmarks/results/gpu-check.json"),
) -> None:
    """Exits with 1 if a check fails, and with 2 if the GPU cannot be used."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("engines").setLevel(logging.INFO)
    model = load_model()
    try:
        with Inspector(model, backend) as chosen:
            name = chosen.backend.name
        if name == CpuBackend.name:
            raise BackendError("no back end runs on a GPU here")
        report = check(gpu_setup(name, model), Scale(), plain_pytorch_s)
    except BackendError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(json.dumps(report, indent=2) + "\n")
    print(json.dumps(report["milliseconds"], indent=2), f"Wrote {out}", sep="\n")
    sys.exit(not report["passed"])


def check(
    setup: Setup,
    scale: Scale,
    baseline_s: Callable[[Model, Sequence[Pixels], Sequence[int]], float | None],
) -> dict[str, Any]:
    """The report. `baseline_s` times the plain loop over a panel's bands, if it can."""
    model, checks = setup.model, {}

    def note(*findings: Finding) -> None:
        for name, measured, wanted, met in findings:
            checks[name] = {"measured": measured, "passed": target(name, measured, wanted, met)}

    left, top, *_ = plate = scale.plate
    roi = Roi(left=left, top=top, width=plate.width, height=plate.height)
    recipe = Recipe(name="gpu-check", roi=roi)
    grid = Grid(plate, model.card.tile_px, recipe.overlap_px)
    bad = SimulatedFrame(1, scale.defects, scale.frame_wh, plate).pixels()
    bands = [bad[box.top : box.bottom, box.left : box.right, None] for box in grid.bands]
    unquantised = replace(model, card=model.card.model_copy(update={"int8_ranges": {}}))

    def judge(inspector: Inspector, frame: NDArray[np.uint8]) -> Result:
        return inspector.inspect(ArrayRows(frame, True), recipe, Options(dense=True)).result

    with (
        closing(Lanes(setup)) as lanes,
        Inspector(model, lambda *_: GpuBackend(setup)) as gpu,
        Inspector(unquantised, CpuBackend.name) as cpu,
    ):
        note(*_kernels(lanes, setup), *_slots(gpu.backend, cpu.backend, setup))
        for name, frame in _frames(scale, bad):
            note(_parity(name, judge(gpu, frame), judge(cpu, frame)))

        before = _memory_mb(lanes)
        panels = [judge(gpu, bad) for _ in range(scale.panels)]
        for where, now in _memory_mb(lanes).items():
            grown, most = now - before[where], _MOST_GROWTH_MB[where]
            note((f"{where} memory", f"grew {grown:.0f} MB", f"under {most}", grown < most))
        outcomes = len({(panel.verdict, panel.defects) for panel in panels})
        note(("repeats", f"{outcomes} results in {len(panels)} runs", "1", outcomes == 1))

        ours_s = _median_s(lambda: _scan(gpu.backend, bands, grid.lefts))
        lanes.stage_ms.clear()
        for band in bands:
            for first in range(0, len(grid.lefts), setup.batch):
                lanes.scan(band, grid.lefts[first : first + setup.batch], _REQUEST)
        if plain_s := baseline_s(model, bands, grid.lefts):
            times = plain_s / ours_s
            note(("speed", f"{times:.1f}x", f"{_LEAST_SPEED_UP}x", times >= _LEAST_SPEED_UP))
        return {
            "passed": all(finding["passed"] for finding in checks.values()),
            "gpu": lanes.device.description,
            "backend": setup.name,
            "commit": _commit(),
            "model_sha256": model.sha256,
            "tiles": len(grid),
            "checks": checks,
            "milliseconds": {
                "stages": {stage: round(ms, 2) for stage, ms in lanes.stage_ms.items()},
                "candidates": round(ours_s * 1000, 1),
                "verdict": round(statistics.median(p.seconds for p in panels) * 1000, 1),
                "plain_pytorch": plain_s and round(plain_s * 1000, 1),
            },
        }


def plain_pytorch_s(model: Model, bands: Sequence[Pixels], lefts: Sequence[int]) -> float | None:
    """The usual loop: cut on the host, a band to a batch, FP16, and threshold on the GPU."""
    try:
        import torch
    except ImportError:
        print("speed is not compared: PyTorch is not installed")
        return None
    if not torch.cuda.is_available():
        print("speed is not compared: this PyTorch cannot use the GPU")
        return None
    from engines.gpu.torch_runner import load_detector
    from networks.graphs import ScoredBoxes

    network, size = load_detector(model).half(), model.card.tile_px
    network.to_stride8.register_forward_pre_hook(lambda _, levels: levels[0].half())
    detector = ScoredBoxes(network, size).cuda()

    def loop() -> None:
        for band in bands:
            for first in range(0, len(lefts), USUAL_BATCH):
                tiles = np.stack([band[:, x : x + size] for x in lefts[first:][:USUAL_BATCH]])
                output = detector(torch.from_numpy(tiles).cuda())
                output[output[..., 4] >= _REQUEST.least_score].cpu()

    return _median_s(loop)


def _kernels(lanes: Lanes, setup: Setup) -> Iterator[Finding]:
    """On a band that is too short and too narrow for its tiles, so that there is padding."""
    size, count = setup.model.card.tile_px, setup.batch
    lefts = [slot * (size - 11) for slot in range(count)]
    band = np.random.default_rng(0).integers(1, 256, (size - 3, lefts[-1] + size - 7, 1), np.uint8)
    request = replace(_REQUEST, least_score=1e-4)
    kept = [np.asarray(future.result().candidates) for future in lanes.scan(band, lefts, request)]

    padded = np.pad(band, ((0, 3), (0, 7), (0, 0)))
    expected = np.stack([padded[:, left : left + size] for left in lefts]).ravel()
    wrong = int((lanes.device.download(lanes.tiles, expected.size) != expected).sum())
    yield "tiles", f"{wrong} bytes differ from NumPy's", "0", not wrong

    output = lanes.device.download(lanes.output, count * lanes.predictions * FIELDS * 4)
    whole = output.view(np.float32).reshape(count, -1, FIELDS)
    selected = (np.asarray(select_candidates(t, request.least_score).candidates) for t in whole)
    wrong = sum(not np.array_equal(a, b) for a, b in zip(kept, selected, strict=True))
    yield "selection", f"{wrong} tiles differ from NumPy's", "0", not wrong


def _slots(gpu: Backend, cpu: Backend, setup: Setup) -> Iterator[Finding]:
    """On a full batch, in which each tile has its own dot in its own place."""
    size, count = setup.model.card.tile_px, setup.batch
    lefts, wh = [slot * size for slot in range(count)], (count * size, size)
    band = SimulatedFrame(0, 0, wh, Box(0, 0, *wh)).pixels()[..., None]
    dots = [(60 + 16 * slot, size - 60 - 16 * slot) for slot in range(count)]
    for left, (x, y) in zip(lefts, dots, strict=True):
        cv2.circle(band, (left + x, y), 6, (255,), cv2.FILLED)
    ours, theirs = _scan(gpu, [band], lefts), _scan(cpu, [band], lefts)

    wrong = sum(_unmatched(a, b) + _unmatched(b, a) for a, b in zip(ours, theirs, strict=True))
    yield "candidates", f"{wrong} have no match between GPU and CPU", "0", not wrong

    def shows(candidates: NDArray[np.float32], x: int, y: int) -> bool:
        found = detections_in(Box(0, 0, size, size), candidates, setup.model.classes)
        return any(d.box.iou(Box(x, y, x + 1, y + 1).grown(6)) > 0.4 for d in found)

    right = sum(shows(candidates, *dot) for candidates, dot in zip(ours, dots, strict=True))
    yield "batch slots", f"{right} show their own defect", str(count), right == count

    # More bands at once than there are lanes, so each buffer is reused while others are in flight.
    turns = range(3 * LANES + 1)
    rolled = [np.roll(band, -turn * size, axis=1) for turn in turns]
    together = _scan(gpu, rolled, lefts)
    alone = [candidates for one in rolled for candidates in _scan(gpu, [one], lefts)]
    wrong = sum(not np.array_equal(a, b) for a, b in zip(together, alone, strict=True))
    yield "buffer reuse", f"{wrong} tiles differ under load", "0", not wrong


def _unmatched(these: NDArray[np.float32], those: NDArray[np.float32]) -> int:
    """Those of `these` that are clear of the threshold, and have nothing like them in `those`."""
    clear = these[these[:, 4] >= _REQUEST.least_score + _SCORE_TOLERANCE]
    apart = np.abs(clear[:, None] - those)
    tolerance_px = 2 + 0.02 * (those[:, 2:4] - those[:, :2]).max(axis=1)
    alike = (apart[..., :4].max(axis=2) <= tolerance_px) & (apart[..., 4] <= _SCORE_TOLERANCE)
    return int((~(alike & (apart[..., 5] == 0)).any(axis=1)).sum())


def _frames(scale: Scale, bad: NDArray[np.uint8]) -> Iterator[tuple[str, NDArray[np.uint8]]]:
    frame = SimulatedFrame(1, 0, scale.frame_wh, scale.plate).pixels()
    yield "good", frame
    yield "bad", bad
    x, y = scale.plate.left + scale.plate.width // 3, scale.plate.top + scale.plate.height // 3
    frame[y : y + 200, x : x + 200] //= 2
    yield "stained", frame
    yield "black", np.zeros_like(frame)


def _parity(name: str, gpu: Result, cpu: Result) -> Finding:
    def summary(result: Result) -> str:
        faults = sorted(fault.code for fault in result.faults)
        counts = f"{len(result.defects)} defects, {result.coverage.tiles} tiles"
        return ", ".join((result.verdict, counts, *faults))

    met = summary(gpu) == summary(cpu) and (name == "good" or gpu.verdict != Verdict.OK)
    return f"{name} frame", summary(gpu), f"the CPU's {summary(cpu)}", met


def _scan(
    backend: Backend, bands: Sequence[Pixels], lefts: Sequence[int]
) -> list[NDArray[np.float32]]:
    futures = [future for band in bands for future in backend.scan(band, lefts, _REQUEST)]
    return [np.asarray(future.result().candidates) for future in futures]


def _median_s(job: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started_s = time.perf_counter()
        job()
        times.append(time.perf_counter() - started_s)
    return statistics.median(times)


def _memory_mb(lanes: Lanes) -> dict[str, float]:
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return {"gpu": -lanes.device.free_bytes() / 1e6, "host": resident / 1e6}


def _commit() -> str | None:
    command = "git", "-C", Path(__file__).parent, "describe", "--always", "--dirty", "--abbrev=12"
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


if __name__ == "__main__":
    typer.run(main)
