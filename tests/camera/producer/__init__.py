"""Builds the test GenTL producer, and steers its camera. replay.h describes it."""

import itertools
import shutil
import subprocess
from pathlib import Path

from camera.genicam.settings import GenICamCamera

_HERE = Path(__file__).parent


def build(folder):
    """Compile the producer into `folder`, and give its path."""
    library = folder / "replay.cti"
    flags = "-shared", "-fPIC", "-O1", "-Wall", "-fvisibility=hidden"
    subprocess.run(["cc", *flags, "-o", library, *_HERE.glob("*.c"), "-ldl"], check=True)
    return library


class Replay:
    """One camera: a copy of the producer in a folder of its own."""

    def __init__(self, library, folder):
        self.folder, self.cti = folder, Path(shutil.copy(library, folder))
        shutil.copy(_HERE / "camera.xml", folder)
        self._numbers = itertools.count()

    def settings(self, columns, rows, features=None, **keys):
        """Its `[camera]` table. `features` maps names to values."""
        features = [
            {"name": name, "value": value}
            for name, value in ({"Width": columns} | (features or {})).items()
        ]
        table = {"kind": "genicam", "cti": self.cti, "simulated": True, "buffer_mb": 1}
        return GenICamCamera(**table | keys, columns=columns, rows=rows, features=features)

    def load(self, rows):
        """Keep rows of bytes, as the camera is to send them. Gives a frame for `scan`."""
        name = f"{next(self._numbers)}.raw"
        rows.tofile(self.folder / name)
        return name, len(rows)

    def scan(self, frame, fault="none", at_buffer=0, start_s=0):
        """Put a frame in line. It comes as soon as the camera runs, or at its trigger."""
        order = self.folder / f"{next(self._numbers):09}"
        order.write_text(" ".join(map(str, (*frame, start_s, fault, at_buffer))))
        order.rename(order.with_suffix(".scan"))

    def clear(self):
        """Take away the frames that are still in line."""
        for order in self.folder.glob("*.scan"):
            order.unlink(missing_ok=True)

    def unplug(self):
        (self.folder / "unplugged").touch()

    def plug_in(self):
        (self.folder / "unplugged").unlink()
