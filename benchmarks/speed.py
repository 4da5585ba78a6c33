"""Our time for one full frame with 8 defects, beside the open stacks', in one run."""

import site
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import Annotated

import tifffile
import typer

from benchmarks import yardstick
from benchmarks.command import cached, inspect, run, target
from camera.simulator.plates import SimulatedFrame

PEER_PACKAGES = ("ultralytics-opencv-headless", "supervision", "sahi")
FASTEST, DENSE = ("supervision", "yolo26n"), ("supervision", "yolov5s")
FURTHER = (("SAHI", "yolo26n"), ("SAHI", "yolov5s"))
DEFECTS, FRAMES = 8, 6


def main(
    all_peers: Annotated[bool, typer.Option(help="Time SAHI too.")] = False,
    plates: Annotated[Path | None, typer.Option(help="Keep the frames here.")] = None,
) -> None:
    """Exits with 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        frames = draw_frames(plates or scratch)
        python = _peers_environment(scratch / "peers")
        ours = inspect("--recipe", "lgp-17", *map(cached, frames))
        alone = inspect("--recipe", "lgp-17", cached(frames[0]))
        peers = {}
        for peer in (FASTEST, DENSE, *(FURTHER if all_peers else ())):
            # The peers report usage over the network, so they get none.
            offline = "unshare", "--map-root-user", "--net", "env", "-C", scratch, f"HOME={scratch}"
            peers[peer] = run(
                *offline, python, Path(__file__).with_name("peer.py"), *peer, frames[0]
            )
        dense = inspect("--recipe", "lgp-17", "--dense", cached(frames[0]))

    each_s = [result["seconds"] for result in ours.objects]
    ours_s, dense_s = statistics.mean(each_s), dense.objects[0]["seconds"]
    peer_s = {peer: timed.objects[-1]["seconds"] for peer, timed in peers.items()}
    print(f"{'stack':<42}{'seconds':>8}{'peak MB':>9}")
    print(f"{f'linescan-aoi, mean of {FRAMES} frames':<42}{ours_s:8.2f}{ours.peak_mb:9.0f}")
    print(f"{'linescan-aoi, one frame with start-up':<42}{alone.seconds:8.2f}{alone.peak_mb:9.0f}")
    print(f"{'linescan-aoi --dense':<42}{dense_s:8.2f}{dense.peak_mb:9.0f}")
    for peer, timed in peers.items():
        print(f"{' + '.join((*peer, 'OpenVINO')):<42}{peer_s[peer]:8.2f}{timed.peak_mb:9.0f}")
    print("each frame, seconds:", each_s)
    print("tiles to the detector:", [r["coverage"]["tiles_to_detector"] for r in ours.objects])
    print("defects listed:", [len(result["defects"]) for result in ours.objects])
    met = []
    for peer, seconds, least in ((FASTEST, ours_s, 10), (DENSE, dense_s, 2)):
        name, times = " + ".join(peer), peer_s[peer] / seconds
        met.append(target(f"against {name}", f"{times:.2f}x", f"{least}x", times >= least))
    met.append(target("dense", f"{dense_s:.1f} s", "under 12", dense_s < 12))
    met.append(target("peak memory", f"{ours.peak_mb:.0f} MB", "under 1000", ours.peak_mb < 1000))
    sys.exit(not all(met))


def draw_frames(folder: Path) -> list[Path]:
    """From the yardstick where it is at hand, else from our own simulator."""
    if yardstick.present():
        styles = yardstick.OWN_STYLES
        return [yardstick.draw(folder, styles[i % 3], i + 1, DEFECTS) for i in range(FRAMES)]
    paths = [folder / f"simulated-{seed}.tif" for seed in range(FRAMES)]
    for seed, path in enumerate(paths):
        tifffile.imwrite(path, SimulatedFrame(seed, DEFECTS).pixels())
    return paths


def _peers_environment(folder: Path) -> Path:
    """It borrows our PyTorch and OpenVINO, so that both sides run on the same versions."""
    venv.create(folder)
    python = folder / "bin" / "python"
    packages = next(folder.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER_PACKAGES], check=True)
    return python


if __name__ == "__main__":
    typer.run(main)
