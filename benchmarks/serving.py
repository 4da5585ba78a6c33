"""Runs `aoi serve` as a user does."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import tomli_w

from benchmarks.command import AOI


@contextmanager
def serving(
    folder: Path, settings: dict[str, Any], aoi: Path = AOI
) -> Iterator[tuple[httpx.Client, int]]:
    """A station that is ready: a client that has its token, and its process ID."""
    (folder / "station.toml").write_text(tomli_w.dumps({"port": 0} | settings))
    command, log = [aoi, "serve", "--config", "station.toml"], folder / "log"
    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=folder, stdout=out, stderr=out) as station,
    ):
        try:
            give_up_s = time.monotonic() + 120
            while station.poll() is None and time.monotonic() < give_up_s:
                time.sleep(0.2)
                for url in re.findall(r"Console: (\S+)\n", log.read_text()):
                    token = (folder / "aoi-data" / "token").read_text()
                    with httpx.Client(base_url=url, timeout=60, trust_env=False) as web:
                        web.headers["Authorization"] = f"Bearer {token}"
                        if web.get("/readyz").is_success:
                            yield web, station.pid
                            return
            raise SystemExit(f"the station did not become ready:\n{log.read_text()}")
        finally:
            station.terminate()


def stored_panels(web: httpx.Client) -> list[dict[str, Any]]:
    """All of them, oldest first."""
    panels, query = [], {"limit": 1000}
    while True:
        page = web.get("/api/v1/panels", params=query).json()
        panels += page["items"]
        if not page["next"]:
            return panels[::-1]
        query["cursor"] = page["next"]
