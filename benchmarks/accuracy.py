"""The bundled model on yardstick plates and on fresh simulated tiles."""

import itertools
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks import yardstick
from benchmarks.command import AOI, inspect, run, target

BAD_FRAMES, SMALL_PLATES = 6, 40
ONLY_AVX2 = "env", "OV_CPU_MAX_ISA=AVX2", "ONEDNN_MAX_CPU_ISA=AVX2"
"""OpenVINO's own kernels obey the first, and its convolutions the second."""


def main(
    plates: Annotated[Path | None, typer.Option(help="Keep the plates (16 GB) here.")] = None,
    seed: int = 1000,
    good_frames: int = 32,
) -> None:
    """Exits with 1 if a target is missed."""
    if not yardstick.present():
        raise SystemExit(f"this needs the yardstick in {yardstick.FOLDER}")
    with tempfile.TemporaryDirectory() as scratch:
        met = _on_yardstick(plates or Path(scratch), seed, good_frames)
    tiles = run(AOI, "evaluate", "simulator", "--json", "--tiles", 1500, "--seed", seed).objects[0]
    measured = f"{tiles['map50']} over {tiles['defects']} defects on {tiles['images']} tiles"
    met &= target("tile mAP@0.5, COCO", measured, "99.2", tiles["map50"] >= 99.2)
    print(f"        as the area under the curve, which the paper defines: {tiles['map50_area']}")
    print(f"        {tiles}")
    sys.exit(not met)


def draw_plates(folder: Path, first_seed: int, good_frames: int) -> list[list[Path]]:
    """Good frames, bad frames and small plates. Every second bad one has its defects on seams."""
    seeds = itertools.count(first_seed)

    def plan(count: int, defects: int, *flags: str) -> list[tuple[Any, ...]]:
        styles = yardstick.STYLES
        seams = [["--seams"] * ((i + i // len(styles)) % 2) for i in range(count)]
        return [
            (styles[i % len(styles)], next(seeds), defects, *flags, *seams[i]) for i in range(count)
        ]

    groups = plan(good_frames, 0), plan(BAD_FRAMES, 40), plan(SMALL_PLATES, 20, "--small")
    with ThreadPoolExecutor(2) as pool:
        return [list(pool.map(lambda p: yardstick.draw(folder, *p), group)) for group in groups]


def _on_yardstick(folder: Path, seed: int, good_frames: int) -> bool:
    good, bad, small = draw_plates(folder, seed, good_frames)
    passed = inspect("--recipe", "lgp-17", *good).objects
    screened, dense = (
        inspect("--recipe", "lgp-17", *flags, *bad).objects + inspect(*flags, *small).objects
        for flags in ((), ("--dense",))
    )
    avx2 = run(*ONLY_AVX2, AOI, "inspect", "--json", "--recipe", "lgp-17", *good, *bad).objects
    avx2 += run(*ONLY_AVX2, AOI, "inspect", "--json", "--dense", *small).objects
    alike = sum(_counted(a) == _counted(b) for a, b in zip(passed + dense, avx2, strict=True))
    for style in yardstick.STYLES:
        own = [r for r in passed + screened if Path(r["image"]).name.startswith(style)]
        sent = [r["coverage"]["tiles_to_detector"] for r in own if r in passed]
        print(f"{style:>7}: {yardstick.score(own)}; tiles to the detector on good frames: {sent}")

    counts = yardstick.score(passed + screened)
    true, found, false = counts["true_defects"], counts["found"], counts["false_defects"]
    same = sum(_listed(a) == _listed(b) for a, b in zip(screened, dense, strict=True))

    def share(name: str, part: int, whole: int, wanted: str, met: bool) -> bool:
        return target(name, f"{part} of {whole}, {part / whole:.2%}", wanted, met)

    measured, right, plates = counts["well_measured"], counts["right_verdicts"], counts["plates"]
    return all(
        [
            share("defects found", found, true, "99.2%", found >= 0.992 * true),
            share("false defects", false, true, "under 0.8%", false < 0.008 * true),
            share("well measured", measured, found, "95%", measured >= 0.95 * found),
            share("right verdicts", right, plates, "all", right == plates),
            share("screened equals dense", same, len(dense), "all", same == len(dense)),
            share("the same with only AVX2", alike, len(avx2), "all", alike == len(avx2)),
        ]
    )


def _listed(result: dict[str, Any]) -> list[Any]:
    return [result["verdict"], *(defect | {"score": None} for defect in result["defects"])]


def _counted(result: dict[str, Any]) -> list[str]:
    return [result["verdict"], *sorted(defect["kind"] for defect in result["defects"])]


if __name__ == "__main__":
    typer.run(main)
