"""Where Meta-ACON goes, and which schedule trains: time a tile, and loss after equal steps."""

import statistics
import tempfile
import time
from pathlib import Path

import torch
import typer

from engines.backends.cpu_network import CpuNetwork, read_graph
from engines.backends.int8 import measure_ranges
from networks.ayolov5 import ARCHITECTURES, Ayolov5
from networks.graphs import ScoredBoxes
from training.data.simulated import SimulatedPlates, simulated_tiles
from training.export import export_graph
from training.lessons import detector_lesson
from training.schedules import ScheduleName
from training.trainer import train_lesson

RUNS: tuple[tuple[str, ScheduleName], ...] = (
    ("ayolov5s", "fast"),
    ("ayolov5s-acon16", "fast"),
    ("ayolov5s-acon-all", "fast"),
    ("ayolov5s-no-acon", "fast"),
    ("ayolov5s", "paper"),
)


def main(steps: int = 200) -> None:
    """On one core, in processor time. Every run sees the same batches."""
    torch.set_num_threads(1)
    for architecture, schedule in RUNS:
        with tempfile.TemporaryDirectory() as folder:
            print(
                f"{architecture}, {schedule}: {_run(architecture, schedule, steps, Path(folder))}"
            )


def _run(architecture: str, schedule: ScheduleName, steps: int, folder: Path) -> str:
    torch.manual_seed(0)
    network = Ayolov5(ARCHITECTURES[architecture], channels=1, classes=2)
    times_s = [time.process_time()]
    progress = train_lesson(
        detector_lesson(network),
        SimulatedPlates(),
        steps,
        folder / "detector.pt",
        lambda _: times_s.append(time.process_time()),
        schedule,
        clock=lambda: len(times_s),
    )
    path, tiles = folder / "detector.onnx", [scene.pixels for scene in simulated_tiles(9, (0,))]
    export_graph(ScoredBoxes(network, 640), 640, 1, path)
    detector = CpuNetwork(path, 640, 1, 1, measure_ranges(read_graph(path, 640, 1), tiles))
    tile_s = []
    for tile in tiles:
        started_s = time.process_time()
        detector(tile)
        tile_s.append(time.process_time() - started_s)
    return (
        f"loss {progress.loss:.2f}, {(times_s[-1] - times_s[0]) / progress.steps:.2f} s a step, "
        f"{1000 * statistics.median(tile_s):.0f} ms a tile"
    )


if __name__ == "__main__":
    typer.run(main)
