"""`aoi serve`"""

import logging
import signal
import socket
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Annotated

import typer

from inspection.records import InputError
from service.cli.terminal import ConfigOption, describe, printable

if TYPE_CHECKING:
    from service.station import Station


def serve(
    config: ConfigOption = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where records, pictures and the token go.")
    ] = None,
) -> None:
    """Run a station, with its REST interface and console. SIGHUP rereads its recipes."""
    reload = threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: reload.set())

    from service.cli.announcer import Announcer
    from service.config import load_config
    from service.station import Station
    from service.systemd import is_journal, log_to_journal

    log_to_journal()
    for package in ("engines", "service"):  # Which back end and recipe run, and why.
        logging.getLogger(package).setLevel(logging.INFO)
    given = {"port": port, "data_dir": data_dir}
    settings = load_config(config).model_copy(
        update={k: v for k, v in given.items() if v is not None}
    )
    # uvicorn raises the signal again once it has stopped; the station must still close in order.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    with (
        _listen(settings.host, settings.port) as listener,
        closing(Announcer(timestamps=not is_journal(sys.stdout))) as announce,
        Station(settings, announce) as station,
    ):
        print(describe(station.provenance))
        print(printable(f"Data and token: {settings.data_dir}"))
        if station.plc and settings.plc:
            print(f"PLC link: {_address(str(settings.plc.host), station.plc.port)}")
        print(f"Console: http://{_address(settings.host, listener.getsockname()[1])}/", flush=True)
        announce.start()
        _serve_web(station, listener, reload)


def _serve_web(station: "Station", listener: socket.socket, reload: threading.Event) -> None:
    import uvicorn

    from service.systemd import Supervision
    from service.web.app import create_app

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            station.stopping.set()  # Ready must fall now, not when the last request has ended.
            super().handle_exit(sig, frame)

    settings = uvicorn.Config(
        create_app(station), log_config=None, access_log=False, timeout_graceful_shutdown=15
    )
    server = Server(settings)
    with Supervision(station, lambda: server.started, reload):
        server.run([listener])


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
