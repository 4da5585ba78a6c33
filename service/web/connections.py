"""The web server's connections. None may wait for its client, or hold a descriptor, without end."""

import asyncio
import json
from http import HTTPStatus

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_CONNECTIONS = 256
HEAD_S = 10.0
"""For a request's headers, and for the rest of a body that has been refused."""
STALL_S, LEAST_BYTES = 30.0, 32 << 10
"""A body must bring so much in that time, and an answer must move."""

_LOOKS = 20
_BACKLOG = 64
"""asyncio accepts a few times this many before it asks us, and systemd allows 1024 descriptors."""


def server_settings(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        backlog=_BACKLOG,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=15,
    )


class _Connection(H11Protocol):
    """uvicorn has no limit on connections, and times only the silence after an answer."""

    _received = _unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._moved_s = self.loop.time()
        self._timer = self.loop.call_later(HEAD_S / _LOOKS, self._look)
        if len(self.connections) > MOST_CONNECTIONS:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        served = self._served
        super().data_received(data)
        if self._served:
            self._received += len(data)
            if not served or self._received >= LEAST_BYTES:
                self._moved()

    def on_response_complete(self) -> None:
        self._moved()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._moved()
        super().resume_writing()

    @property
    def _served(self) -> bool:
        """Whether a request's headers have come, and its answer is not finished."""
        return self.cycle is not None and not self.cycle.response_complete

    def _moved(self) -> None:
        self._moved_s, self._received = self.loop.time(), 0

    def _look(self) -> None:
        self._timer = self.loop.call_later(HEAD_S / _LOOKS, self._look)
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        waited_s = self.loop.time() - self._moved_s
        if self._unsent:
            if self._unsent < before:
                self._moved()
            elif waited_s > STALL_S:
                self.transport.abort()
        elif not self._served:
            if waited_s > HEAD_S:
                self._refuse(408, f"no request arrived within {HEAD_S:g} s")
        elif self.conn.their_state is not h11.SEND_BODY or self.flow.read_paused:
            self._moved()  # It is the client who waits.
        elif waited_s > STALL_S:
            self._refuse(408, f"the body brought under {LEAST_BYTES >> 10} KiB in {STALL_S:g} s")

    def _make_room(self) -> None:
        """The connection that has been idle longest goes: this one, if all others are busy."""
        others = (c for c in self.connections if isinstance(c, _Connection))
        idle = (c for c in others if not (c._served or c.transport.get_write_buffer_size()))
        oldest = min(idle, key=lambda connection: connection._moved_s)
        oldest._refuse(503, f"{MOST_CONNECTIONS} connections are open")

    def _refuse(self, status: int, detail: str) -> None:
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            body = json.dumps({"detail": detail})
            head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close\r\n"
            head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            self.transport.write((head + body).encode())
        self.connections.discard(self)
        self.transport.abort()
