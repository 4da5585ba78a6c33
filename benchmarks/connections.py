"""Traces a station's whole life, and lists every address that it or its children used."""

import ipaddress
import os
import re
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.command import target
from benchmarks.rig import Rig, free_port
from tests.service.test_mqtt import broker

_CALLS = "trace=bind,connect,sendto,sendmsg,sendmmsg"
_ADDRESS = re.compile(r'(\w+)\(.*?AF_INET6?, sin6?_port=htons\((\d+)\).*?"([^"]+)"')


def addresses(folder: Path) -> tuple[set[tuple[str, str, int]], set[tuple[str, str, int]]]:
    """Those that were used, and those that the configuration names: call, host and port."""
    port, trace = free_port(), folder / "trace"
    wrapper = "strace", "--follow-forks", "--seccomp-bpf", "-e", _CALLS, "-o", trace
    with (
        broker(folder, port),
        Rig(folder, wrapper, mqtt={"host": "127.0.0.1", "port": port}) as rig,
    ):
        (station,) = rig.children()
        try:
            rig.result(rig.trigger("by-the-PLC"))
            rig.web.post("/api/v1/parts", params={"part_id": "by-REST"}).raise_for_status()
            rig.web.post("/api/v1/panels", content=b"no image").raise_for_status()
            for path in ("/", "/metrics", "/openapi.json", "/api/v1/station"):
                rig.web.get(path).raise_for_status()
        finally:
            os.kill(station, signal.SIGTERM)  # strace would let go of it, and leave it running.
            rig.process.wait()
    used = {
        (call, str(ipaddress.ip_address(host)), int(port))
        for call, port, host in _ADDRESS.findall(trace.read_text())
    }
    used.discard(("bind", "0.0.0.0", 0))  # A client's own end, before it connects.
    named = [("bind", rig.link.port), ("bind", rig.web.base_url.port), ("connect", port)]
    return used, {(call, "127.0.0.1", port or 0) for call, port in named}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        used, named = addresses(Path(temporary))
    print(*sorted(used), sep="\n")
    sys.exit(not target("addresses not configured", str(len(used - named)), "none", used == named))
