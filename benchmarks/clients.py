"""REST clients, careful and careless, that keep a station company."""

import json
import random
import socket
import struct
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import httpx

_PAUSE_S = 0.3
_DISK_FULL = 503
_QUERIES = (
    *("/", "/metrics", "/metrics", "/api/v1/station", "/api/v1/proof", "/api/v1/recipes"),
    *("/api/v1/panels", "/api/v1/panels?verdict=NG", "/api/v1/summaries", "/api/v1/review-queue"),
    *("/api/v1/pareto", "/api/v1/heat-map"),
)


class Clients:
    """As a context, one thread asks at random, and one follows the event stream."""

    def __init__(
        self, web: httpx.Client, recipe: dict[str, Any], image: Callable[[str], bytes], seed: int
    ) -> None:
        """`image` gives the file of a part ID."""
        self._web, self._recipe, self._image, self._rng = web, recipe, image, random.Random(seed)
        self.done: Counter[str] = Counter()
        self.wrongs: list[str] = []
        self.uploaded: list[dict[str, Any]] = []
        self.streamed: list[tuple[int, str]] = []
        """The ID and verdict of each panel event, over all of the listener's connections."""
        self._stopping, self._quiet = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(2)

    def __enter__(self) -> Self:
        self._asking, self._listening = map(self._threads.submit, (self._ask, self._listen))
        return self

    def __exit__(self, *_: object) -> None:
        self._quiet.set()
        self._stopping.set()
        self._threads.shutdown()
        self._listening.result()

    def stop_asking(self) -> None:
        self._quiet.set()
        self._asking.result()

    def _ask(self) -> None:
        weights = {self._query: 300, self._look: 50, self._drop: 50, self._upload: 15}
        weights[self._replay] = 1
        while not self._quiet.wait(_PAUSE_S):
            (action,) = self._rng.choices([*weights], [*weights.values()])
            self.done[action.__name__.strip("_")] += 1
            try:
                action()
            except (httpx.HTTPError, OSError) as error:
                self.wrongs.append(f"a client's {action.__name__.strip('_')} failed: {error!r}")

    def _query(self) -> None:
        since = (datetime.now(UTC) - timedelta(hours=1)).strftime("%FT%TZ")
        self._web.get(
            self._rng.choice((*_QUERIES, f"/api/v1/yield?since={since}"))
        ).raise_for_status()

    def _look(self) -> None:
        if self.streamed:
            panel = f"/api/v1/panels/{self._rng.choice(self.streamed)[0]}"
            self._web.get(panel).raise_for_status()
            picture = self._web.get(f"{panel}/{self._rng.choice(('thumbnail', 'defects/0/crop'))}")
            if picture.status_code != 404:
                picture.raise_for_status()

    def _upload(self) -> None:
        query = {"part_id": f"U{self.done['upload']}", "recipe": self._recipe["name"]}
        answer = self._web.post(
            "/api/v1/panels", params=query, content=self._image(query["part_id"])
        )
        if answer.status_code != _DISK_FULL:
            self.uploaded.append(answer.raise_for_status().json())

    def _replay(self) -> None:
        answer = self._web.post("/api/v1/recipes/replay", json=self._recipe)
        if answer.status_code != _DISK_FULL:
            answer.raise_for_status()

    def _drop(self) -> None:
        """Leaves in the middle of a request or of its answer, with or without a goodbye."""
        url, rng = self._web.base_url, self._rng
        headers = f"Host: {url.host}\r\nAuthorization: {self._web.headers['Authorization']}\r\n"
        request = rng.choice(
            (
                "GET /api/v1/pan",
                f"GET /api/v1/events?after=0 HTTP/1.1\r\n{headers}\r\n",
                f"GET /api/v1/panels?limit=1000 HTTP/1.1\r\n{headers}\r\n",
                f"POST /api/v1/panels HTTP/1.1\r\n{headers}Content-Length: 999999\r\n\r\nII*",
            )
        )
        with socket.create_connection((url.host, url.port)) as peer:
            peer.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", rng.getrandbits(1), 0)
            )
            peer.sendall(request.encode())
            self._quiet.wait(rng.uniform(0, 0.05))

    def _listen(self) -> None:
        """Hangs up after every 100 lines, and resumes as a browser does."""
        while not self._stopping.is_set():
            resume = {"Last-Event-ID": str(self.streamed[-1][0] if self.streamed else 0)}
            self.done["stream"] += 1
            with (
                suppress(httpx.TransportError),
                self._web.stream("GET", "/api/v1/events", headers=resume) as stream,
            ):
                event = ""
                for number, line in enumerate(stream.raise_for_status().iter_lines()):
                    field, _, text = line.partition(": ")
                    event = text if field == "event" else event
                    if (field, event) == ("data", "panel"):
                        panel = json.loads(text)
                        self.streamed.append((panel["id"], panel["verdict"]))
                    if number == 100 or self._stopping.is_set():
                        break
