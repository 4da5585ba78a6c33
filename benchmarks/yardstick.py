"""Runs the yardstick, an independent plate generator and scorer, as programs of their own."""

import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "yardstick"

OWN_STYLES = ("square", "hex", "random")
# Pitch at the first and last row, stagger, jitter, dot sigma, dot level, ground level and noise.
FURTHER_STYLES = {
    "fine": ((10, 7), 0.5, 0.05, 1.0, 70, 110, 3.5),
    "coarse": ((24, 17), 0.0, 0.12, 1.8, 80, 45, 2.0),
    "dim": ((14, 9), 0.0, 0.02, 1.1, 30, 40, 4.0),
    "bright": ((22, 8), 0.5, 0.1, 1.6, 35, 130, 4.0),
    "rough": ((15, 10), 0.25, 0.2, 1.5, 65, 75, 1.0),
}
STYLES = (*OWN_STYLES, *FURTHER_STYLES)

_WITH_FURTHER_STYLES = f"""
import runpy, sys
program = runpy.run_path(sys.argv.pop(1))
for name, values in {FURTHER_STYLES!r}.items():
    program["STYLES"][name] = program["Style"](*values)
program["main"]()
"""


def present() -> bool:
    return (FOLDER / "plates.py").is_file()


def draw(folder: Path, style: str, seed: int, defects: int, *flags: str) -> Path:
    """One plate with its truth beside it. One that is already in `folder` is kept."""
    path = folder / f"{style}-{seed}.tif"
    if not path.with_suffix(".truth.json").exists():
        options = ["--style", style, "--seed", str(seed), "--defects", str(defects), *flags]
        command = [sys.executable, "-c", _WITH_FURTHER_STYLES, FOLDER / "plates.py", folder]
        subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
    return path


def score(results: Iterable[dict[str, Any]]) -> dict[str, int]:
    lines = "".join(json.dumps(result) + "\n" for result in results)
    scored = subprocess.check_output([sys.executable, FOLDER / "score.py"], input=lines, text=True)
    counts: dict[str, int] = json.loads(scored)
    return counts
