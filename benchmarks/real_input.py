"""Trains on the AITEX fabric strips, and judges their `val` part by command and by upload."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import yardstick
from benchmarks.command import AOI, inspect, target
from benchmarks.serving import serving

DATA = yardstick.FOLDER.with_name("data") / "aitex"


def main(
    minutes: float = 20,
    model: Annotated[Path | None, typer.Option(help="Use this model; train none.")] = None,
) -> None:
    """Exits with 1 if the two interfaces disagree."""
    if not DATA.is_dir():
        raise SystemExit(f"this needs the AITEX strips in {DATA}")
    strips = sorted((DATA / "val" / "images").iterdir())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if model is None:
            model = folder / "aitex"
            subprocess.run(
                [AOI, "train", DATA, "--out", model, "--minutes", str(minutes)], check=True
            )
        results = inspect("--model", model, *strips).objects
        with serving(folder, {"model": str(model.resolve())}) as (web, _):
            uploaded = [web.post("/api/v1/panels", content=s.read_bytes()).json() for s in strips]

    bad, good = [], []
    for strip, result in zip(strips, results, strict=True):
        has_mask = any((DATA / "val" / "masks").glob(f"{strip.stem}_mask*"))
        (bad if has_mask else good).append(result["verdict"])
    caught = bad.count("NG") + bad.count("REVIEW")
    print(f"bad strips caught: {caught} of {len(bad)} {sorted(bad)}")
    print(f"good strips passed: {good.count('OK')} of {len(good)} {sorted(good)}")
    pairs = zip(results, uploaded, strict=True)
    same = sum((a["verdict"], a["defects"]) == (b["verdict"], b["defects"]) for a, b in pairs)
    agree = same == len(strips)
    sys.exit(not target("upload equals command", f"{same} of {len(strips)}", "all", agree))


if __name__ == "__main__":
    typer.run(main)
