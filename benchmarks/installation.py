"""Installs the last commit outside the checkout, from a wheel and from a git URL, and uses it."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from PIL import Image

from benchmarks.command import run, target
from benchmarks.serving import serving
from tests.scenery import dot, plate

CHECKOUT = Path(__file__).resolve().parents[1]


def main() -> None:
    """Exits with 1 if either install fails to work."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        url = f"git+{CHECKOUT.as_uri()}"
        build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, url]
        subprocess.run(build, check=True)
        wheel = next(folder.glob("*.whl"))
        met = [_works("wheel", wheel, folder / "wheel"), _works("git URL", url, folder / "git")]
    sys.exit(not all(met))


def _works(name: str, source: Path | str, folder: Path) -> bool:
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", source], check=True)
    aoi, image = folder / "bin" / "aoi", folder / "bad.png"
    Image.fromarray(dot(plate(700, 640), 200, 300)).save(image)
    inspected = run("env", "-C", folder, aoi, "inspect", "--json", image).objects[0]["verdict"]
    with serving(folder, {"camera": {"kind": "simulated"}}, aoi) as (web, _):
        uploaded = web.post("/api/v1/panels", content=image.read_bytes()).json()["verdict"]
        console = web.get("/").status_code
    torch = any(folder.glob("lib/*/site-packages/torch"))
    measured = f"inspect {inspected}, upload {uploaded}, console {console}, PyTorch {torch}"
    works = (inspected, uploaded, console, torch) == ("NG", "NG", 200, False)
    return target(f"installed from a {name}", measured, "NG, NG, 200, False", works)


if __name__ == "__main__":
    main()
