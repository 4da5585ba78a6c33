"""The limits on connections, with a real server whose patience is cut short."""

import socket
import threading
from itertools import repeat

import anyio
import pytest
import uvicorn
from fastapi import FastAPI, Request

from benchmarks.bad_clients import answer, chunks, connect, crowd, head, never_read, persist
from service.web import connections
from service.web.refusals import refusing

app = FastAPI()
CLOSE = "Connection: close"


@app.get("/")
async def large(size: int = 1):
    return "a" * size


@app.post("/")
async def count(request: Request, busy_s: float = 0):
    await anyio.sleep(busy_s)
    with refusing():
        size = len(await request.body())
    await anyio.sleep(busy_s)
    return size


@pytest.fixture(scope="module")
def port():
    server = uvicorn.Server(connections.server_settings(app))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "HEAD_S", 0.2)
    monkeypatch.setattr(connections, "STALL_S", 0.2)


@pytest.mark.parametrize(
    ("start", "pieces", "refusal"),
    [
        (b"", (), '408 {"detail": "no request arrived'),
        (b"GET /", repeat(b"a"), '408 {"detail": "no request arrived'),
        (head("POST /", "Content-Length: 99999"), repeat(b"a"), "408"),
        (head("POST /nowhere", "Transfer-Encoding: chunked"), chunks(1 << 16), "40"),
    ],
    ids=["idle", "slow headers", "slow body", "endless body after its refusal"],
)
def test_a_client_cannot_keep_the_station_waiting(port, impatient, start, pieces, refusal):
    assert persist(port, start, pieces).startswith(refusal)


def test_an_answer_that_nobody_reads_is_dropped(port, impatient):
    assert never_read(port, head("GET /?size=9000000")) == "closed"


def test_the_time_that_the_station_takes_is_not_held_against_the_client(port, monkeypatch):
    monkeypatch.setattr(connections, "STALL_S", 0.4)
    with connect(port) as peer:
        peer.sendall(head("POST /?busy_s=1.2", "Content-Length: 100000", CLOSE) + bytes(100_000))
        assert answer(peer) == "200 100000"


def test_idle_connections_make_room_and_a_request_in_progress_keeps_its_place(port, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 8)
    with connect(port) as busy:
        busy.sendall(head("POST /", "Content-Length: 1", "Expect: 100-continue", CLOSE))
        assert busy.recv(99).startswith(b"HTTP/1.1 100")
        assert crowd(port, 20, b"", head("GET /")) == "6 wait; the next is 'served'"
        busy.sendall(b"a")
        assert answer(busy) == "200 1"
