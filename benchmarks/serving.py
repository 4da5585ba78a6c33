"""Runs `aoi serve` as a user does."""

import re
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import httpx
import tomli_w

from benchmarks.command import AOI

PATIENCE_S = 120


class Served:
    """As a context, a station runs in `folder`. It can be stopped and started again."""

    def __init__(
        self, folder: Path, settings: dict[str, Any], aoi: Sequence[object] = (AOI,)
    ) -> None:
        self.folder, self.config = folder, folder.absolute() / "station.toml"
        self.config.write_text(tomli_w.dumps({"port": 0} | settings))
        self.command = [*map(str, aoi), "serve", "--config", str(self.config)]
        self.printed: list[str] = []
        """By all of the station's lives. The file `log` holds the same."""
        self.web = httpx.Client(timeout=PATIENCE_S, trust_env=False)
        """It has the token."""

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        with closing(self.web):
            self.stop()

    def launch(self) -> None:
        """Start it without waiting."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.process = subprocess.Popen(self.command, cwd=self.folder, **output)
        self._listening = False
        self._reader = threading.Thread(target=self._read, args=(self.process,), daemon=True)
        self._reader.start()

    def start(self) -> float:
        """Gives the seconds until the station was ready."""
        started_s = time.monotonic()
        self.launch()
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > started_s + PATIENCE_S:
                self.stop(signal.SIGKILL)
                raise RuntimeError(f"the station did not become ready:\n{''.join(self.printed)}")
            time.sleep(0.02)
        token = (self.folder / "aoi-data" / "token").read_text()
        self.web.headers["Authorization"] = f"Bearer {token}"
        return time.monotonic() - started_s

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        code = self.process.wait(PATIENCE_S)
        self._reader.join(PATIENCE_S)
        return code

    def is_ready(self) -> bool:
        try:
            return self._listening and self.web.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def _read(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        with process.stdout, (self.folder / "log").open("a", buffering=1) as log:
            for line in process.stdout:
                self.printed.append(line)
                log.write(line)
                if console := re.match(r"Console: (\S+)", line):
                    self.web.base_url, self._listening = console[1], True


@contextmanager
def serving(
    folder: Path, settings: dict[str, Any], aoi: Path = AOI
) -> Iterator[tuple[httpx.Client, int]]:
    """A station that is ready: a client that has its token, and its process ID."""
    with Served(folder, settings, [aoi]) as station:
        yield station.web, station.process.pid


def stored_panels(web: httpx.Client) -> list[dict[str, Any]]:
    """All of them, oldest first."""
    panels, query = [], {"limit": 1000}
    while True:
        page = web.get("/api/v1/panels", params=query).json()
        panels += page["items"]
        if not page["next"]:
            return panels[::-1]
        query["cursor"] = page["next"]
