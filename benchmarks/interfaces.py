"""Times each way of using the product, and checks that time grows no faster than the input.

Every image is drawn from the seed. Queries and console pages are in `records` and `console`.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import httpx
import numpy as np
import tifffile
import typer
from PIL import Image

from benchmarks.command import AOI, Run, inspect, run, target
from benchmarks.serving import serving
from camera.simulator.plates import FRAME_WH, SimulatedFrame
from inspection.geometry import Box
from inspection.rows import Pixels

_TILE_PX = 640
_MOST_GROWTH = 13
"""Of the time, for ten times the input. The machine's noise takes the rest."""
_MOST_MEMORY_GROWTH = 1.1

Checks = Iterator[bool]


@dataclass(frozen=True)
class Bench:
    folder: Path
    seed: int
    share: float

    def part(self, count: int) -> int:
        return max(round(count * self.share), 1)

    def plate(self, width: int, height: int, defects: int) -> Pixels:
        """An image that is all plate."""
        whole = Box(0, 0, width, height)
        pixels = SimulatedFrame(self.seed, defects, (width, height), whole).pixels()
        rng = np.random.default_rng(self.seed)
        for row in pixels:  # The surface repeats, which would flatter compression.
            row ^= rng.integers(2, size=width, dtype=np.uint8)
        return pixels

    def frame(self, defects: int, length: float = 1) -> Pixels:
        width, height = FRAME_WH
        return self.plate(width, self.part(int(height * length)), self.part(int(defects * length)))

    def saved(self, pixels: Pixels, name: str, **options: object) -> Path:
        Image.fromarray(pixels).save(self.folder / name, **options)
        return self.folder / name

    def small_images(self, count: int) -> list[Path]:
        """PNG files of one tile each, with a defect in about one of ten."""
        plate = self.plate(_TILE_PX * 10, _TILE_PX * -(-count // 10), count // 10)
        tiles = plate.reshape(-1, _TILE_PX, 10, _TILE_PX).swapaxes(1, 2)
        save = partial(self.saved, compress_level=1)
        return [save(tiles[divmod(n, 10)], f"{n}.png") for n in range(count)]


def start(bench: Bench) -> Checks:
    (image,) = bench.small_images(1)
    for name, words in (("--help", ["--help"]), ("inspect", ["inspect", "--json", image])):
        runs = [run(AOI, *words) for _ in range(3)]
        _show(f"aoi {name}", min(runs, key=lambda each: each.seconds))
    started_s = time.perf_counter()
    with serving(bench.folder, {"camera": {"kind": "simulated"}}):
        _line("aoi serve, to ready", time.perf_counter() - started_s)
    yield from ()


def images(bench: Bench) -> Checks:
    paths = bench.small_images(10 * bench.part(100))
    few, many = inspect(*paths[: len(paths) // 10]), inspect(*paths)
    for each in (few, many):
        _show(f"{len(each.objects)} small images", each)
    in_order = [result["image"] for result in many.objects] == list(map(str, paths))
    yield target("order of the output", "kept" if in_order else "changed", "kept", in_order)
    yield _growth("images", few.printing_s, many.printing_s)


def formats(bench: Bench) -> Checks:
    pixels = bench.frame(defects=8)
    paths = {
        "plain TIFF": bench.saved(pixels, "plain.tif"),
        "BMP": bench.saved(pixels, "frame.bmp"),
        "PNG": bench.saved(pixels, "frame.png", compress_level=1),
        "LZW TIFF": bench.saved(pixels, "lzw.tif", compression="tiff_lzw"),
        "Deflate TIFF": bench.folder / "deflate.tif",
    }
    tifffile.imwrite(
        paths["Deflate TIFF"], pixels, compression="zlib", compressionargs={"level": 1}
    )
    del pixels
    results = []
    for name, path in paths.items():
        _show(f"a frame as {name}", timed := inspect(path))
        results.append(timed.objects[0] | {"image": None, "seconds": None})
    same = sum(result == results[0] for result in results)
    yield target("equal results", f"{same} of {len(paths)}", "all", same == len(paths))


def uploads(bench: Bench) -> Checks:
    small, frame = bench.small_images(bench.part(100)), bench.saved(bench.frame(8), "frame.tif")
    with serving(bench.folder, {}) as (web, _):
        _line("upload, a small image", statistics.median(_upload(web, path)[0] for path in small))
        _line("upload, a frame", _upload(web, frame)[0])
    yield from ()


def defects(bench: Bench) -> Checks:
    """As uploads, so that storing and pictures count too. Growth is at one density of defects."""
    seconds = []
    with serving(bench.folder, {}) as (web, _):
        for count, length in ((5000, 0.1), (5000, 1), (500, 1)):
            each_s, listed = _upload(web, bench.saved(bench.frame(count, length), "plate.tif"))
            _line(f"upload, {'a tenth of ' * (length < 1)}a frame, {listed} defects", each_s)
            seconds.append(each_s)
    yield _growth("defects and plate", *seconds[:2])


def length(bench: Bench) -> Checks:
    """The long frame is the short one and its mirror image in turn."""
    pixels, path = bench.frame(defects=8), bench.folder / "long.tif"
    tifffile.imwrite(short := bench.folder / "short.tif", pixels)
    rows = (row for turn in range(10) for row in pixels[:: (-1) ** turn])
    shape = 10 * len(pixels), pixels.shape[1]
    tifffile.imwrite(path, rows, shape=shape, dtype=np.uint8, bigtiff=True)
    del pixels, rows
    _show("a frame", once := inspect(short))
    _show("a frame ten times as long", tenfold := inspect(path))
    yield _growth("length", *(each.objects[0]["seconds"] for each in (once, tenfold)))
    times = tenfold.peak_mb / once.peak_mb
    wanted = f"at most {_MOST_MEMORY_GROWTH}x"
    yield target("memory, 10x the length", f"{times:.2f}x", wanted, times <= _MOST_MEMORY_GROWTH)


def evaluation(bench: Bench) -> Checks:
    runs = []
    for tiles in (1, bench.part(20), 10 * bench.part(20)):
        words = "evaluate", "simulator", "--json", "--tiles", tiles, "--seed", bench.seed
        runs.append(run(AOI, *words))
        _show(f"aoi evaluate, {tiles} of the simulator's tiles", runs[-1])
    one, *more = runs
    yield _growth("tiles evaluated", *(each.processor_s - one.processor_s for each in more))


def training(bench: Bench) -> Checks:
    """The trainer's own loop, without the export and calibration that end `aoi train`."""
    from networks.architectures import ARCHITECTURES
    from training.data.simulated import SimulatedPlates
    from training.lessons import detector_lesson
    from training.machine import Machine
    from training.objectives.choice import objective_for
    from training.planning import Order, make_plan
    from training.starting import start_networks
    from training.trainer import Setting, train_lesson

    data, at_s = SimulatedPlates(), []
    plan = make_plan(Order(data=data.fingerprint, seed=bench.seed), data, 20, Machine())
    network, architecture = start_networks(plan, data).detector, ARCHITECTURES[plan.architecture]
    lesson = detector_lesson(network, objective_for(network, 0), data, architecture)
    setting, checkpoint = Setting(steps=bench.part(20) + 1), bench.folder / "detector.pt"
    train_lesson(lesson, data, 1, checkpoint, lambda done, _: at_s.append(done.seconds), setting)
    _line(f"a training step of {plan.architecture}", float(np.median(np.diff(at_s))))
    yield from ()


# Training is last: what this process holds counts in the peak memory of those that it starts.
PARTS: dict[str, Callable[[Bench], Checks]] = {
    part.__name__: part
    for part in (start, images, formats, uploads, defects, length, evaluation, training)
}


def main(
    only: Annotated[list[str] | None, typer.Option(help=f"Of {', '.join(PARTS)}.")] = None,
    share: Annotated[float, typer.Option(min=0.05, help="Of each length and count.")] = 1,
    seed: int = 2027,
) -> None:
    """Needs 5 GB of temporary space. Exits with 1 if a target is missed."""
    if unknown := set(only or ()) - PARTS.keys():
        raise typer.BadParameter(f"there is no part {', '.join(unknown)}")
    print(f"{'':<48}{'seconds':>8}{'inspecting':>12}{'processor':>11}{'peak MB':>9}")
    met: list[bool] = []
    for name, part in PARTS.items():
        if not only or name in only:
            with tempfile.TemporaryDirectory() as folder:
                met += part(Bench(Path(folder), seed, share))
    sys.exit(not all(met))


def _upload(web: httpx.Client, path: Path) -> tuple[float, int]:
    """The seconds until the answer, and the defects that it lists."""
    started_s = time.perf_counter()
    with path.open("rb") as file:
        answer = web.post("/api/v1/panels", content=file, timeout=600).raise_for_status()
    seconds, panel = time.perf_counter() - started_s, answer.json()
    _check_inspected(panel)
    return seconds, len(panel["defects"])


def _check_inspected(result: dict[str, Any]) -> None:
    """A refusal is quick, and must not pass for speed."""
    if result["faults"]:
        raise SystemExit(f"an image was not inspected: {result['faults'][0]['message']}")


def _show(name: str, timed: Run) -> None:
    results = [each for each in timed.objects if "verdict" in each]
    for result in results:
        _check_inspected(result)
    own = f"{results[0]['seconds']:.2f}" if len(results) == 1 else ""
    _line(name, timed.seconds, f"{own:>12}{timed.processor_s:11.2f}{timed.peak_mb:9.0f}")


def _line(name: str, seconds: float, more: str = "") -> None:
    print(f"{name:<48}{seconds:8.3f}{more}", flush=True)


def _growth(name: str, once_s: float, tenfold_s: float) -> bool:
    times, wanted = tenfold_s / once_s, f"at most {_MOST_GROWTH}x"
    return target(f"time, 10x the {name}", f"{times:.1f}x", wanted, 0 < times <= _MOST_GROWTH)


if __name__ == "__main__":
    typer.run(main)
