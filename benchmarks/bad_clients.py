"""Clients that misbehave towards a station on loopback. Each gives what became of it."""

import json
import random
import select
import socket
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import repeat

PATIENCE_S = 60
READ_STATUS = bytes.fromhex("0001 0000 0006 01 03 0064 0001")
_READ_UNUSED = bytes.fromhex("0009 0000 0006 01 03 0003 0001")


def connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), PATIENCE_S)


def head(line: str, *headers: str) -> bytes:
    return "\r\n".join((f"{line} HTTP/1.1", "Host: localhost", *headers, "", "")).encode()


def chunks(size: int) -> Iterator[bytes]:
    """A body without end."""
    return repeat(b"%x\r\n%s\r\n" % (size, b" " * size))


def answer(peer: socket.socket) -> str:
    """The status and the body of what comes before the station closes the connection."""
    received = b""
    with suppress(ConnectionError):
        while more := peer.recv(1 << 16):
            received += more
    start, _, body = received.partition(b"\r\n\r\n")
    return f"{start[9:12].decode()} {body[:200].decode()}" if received else "closed"


def persist(port: int, start: bytes, pieces: Iterable[bytes] = (), pause_s: float = 0.01) -> str:
    """Sends on, whatever the answer, until the station closes the connection."""
    give_up_s = time.monotonic() + PATIENCE_S
    with connect(port) as peer:
        with suppress(ConnectionError):
            peer.sendall(start)
            for piece in pieces:
                if time.monotonic() > give_up_s:
                    return "still open"
                time.sleep(pause_s)
                peer.sendall(piece)
        return answer(peer)


def never_read(port: int, requests: bytes) -> str:
    with socket.socket() as peer:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        peer.connect(("127.0.0.1", port))
        peer.sendall(requests)
        give_up_s = time.monotonic() + PATIENCE_S
        try:
            while time.monotonic() < give_up_s:
                time.sleep(0.1)
                peer.send(b"G")
        except ConnectionError:
            return "closed"
        return "still open"


def crowd(port: int, count: int, start: bytes, then: bytes) -> str:
    """How many of `count` connections the station keeps waiting, and whether it serves one more."""
    with ExitStack() as opened:
        waiting = select.poll()
        for _ in range(count):
            waiting.register(peer := opened.enter_context(connect(port)), select.POLLIN)
            with suppress(ConnectionError):
                peer.sendall(start)
            time.sleep(0.002)
        with connect(port) as peer:
            peer.sendall(then)
            reply = peer.recv(12)
        served = reply == b"HTTP/1.1 200" or reply[7:8] == b"\3"
        return f"{count - len(waiting.poll(0))} wait; the next is {'served' if served else reply!r}"


def wrong_json() -> dict[str, tuple[bytes, str]]:
    """Bodies for a draft recipe, each with a pattern for the refusal."""
    long_key = {"name": "small", "sizes": {"k" * 500_000: {"bands": [0] * 20_000}}}
    errors = {"name": "small", "sizes": {"k" * 256: {"bands": [{}] * 49_000}}}
    return {
        "of 2 MiB": (b" " * (2 << 20), "^413"),
        "nested a million deep": (b"[" * 1_000_000, "^400"),
        "of 500,000 values": (b"[%s0]" % (b"0," * 500_000), "^400 .*50000 values"),
        "with 20,000 errors under a long key": (json.dumps(long_key).encode(), "^400 .*256"),
        "with 49,000 errors": (json.dumps(errors).encode(), "^422"),
        "with a spacing of 1e308 mm": (b'{"name": "small", "min_spacing_mm": 1e308}', "^400"),
    }


def modbus(port: int, frames: bytes) -> str:
    with connect(port) as peer:
        reply = b""
        with suppress(ConnectionError):
            peer.sendall(frames)
            reply = peer.recv(300)
    return "closed" if not reply else "exception" if reply[7] & 0x80 else "answered"


def cut_write(port: int) -> str:
    """A write that lacks its value, and then a whole frame, whose number could pass for it."""
    with connect(port) as peer:
        peer.sendall(bytes.fromhex("0001 0000 0006 01 06 0003"))
        time.sleep(0.05)
        peer.sendall(_READ_UNUSED)
        with suppress(ConnectionError):
            peer.recv(300)
    with connect(port) as peer:
        peer.sendall(_READ_UNUSED)
        return f"the register holds {int.from_bytes(peer.recv(300)[9:])}"


def wrong_requests(port: int, rng: random.Random, count: int) -> str:
    """Whole frames of any function with random data, but for writes that happen to be right."""
    outcomes = Counter[str]()
    for _ in range(count):
        function = rng.choice([rng.randrange(256), *range(1, 25), 43])
        data = bytes(rng.choice([0, 1, 4, rng.randrange(256)]) for _ in range(rng.randrange(12)))
        if function in (6, 16, 22, 23):
            data = b"\1\0\0\1\1" + data if function == 23 else b"\1" + data
        body = bytes([rng.randrange(256), function]) + data
        outcomes[modbus(port, bytes([0, 1, 0, 0, 0, len(body)]) + body)] += 1
    return f"{dict(outcomes)}; the next is {modbus(port, READ_STATUS)}"
