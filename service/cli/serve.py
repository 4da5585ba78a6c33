"""`aoi serve`"""

import ctypes
import logging
import socket
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inspection.records import InputError
from service.cli.terminal import ConfigOption, describe, large_imports, printable
from service.process_signals import ProcessSignals

if TYPE_CHECKING:
    from service.station import Station

_M_ARENA_MAX = -8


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
    given = {"port": port, "data_dir": data_dir}
    with ProcessSignals() as signals:
        _run(config, {key: value for key, value in given.items() if value is not None}, signals)


def _run(config: Path | None, overrides: Mapping[str, object], signals: ProcessSignals) -> None:
    with large_imports():
        from service.cli.announcer import Announcer
        from service.config import load_config
        from service.station import Station
        from service.systemd import is_journal, log_to_journal

    # Otherwise glibc gives each thread a heap, in which what it frees is of no use to the others.
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    log_to_journal()
    for package in ("engines", "service"):  # Which back end and recipe run, and why.
        logging.getLogger(package).setLevel(logging.INFO)
    settings = load_config(config).model_copy(update=overrides)
    with (
        _listen(settings.host, settings.port) as listener,
        closing(Announcer(timestamps=not is_journal(sys.stdout))) as announce,
    ):
        station = Station(settings, announce)
        signals.line_runs = True
        with station:
            print(describe(station.provenance))
            print(printable(f"Data and token: {settings.data_dir}"))
            if station.plc and settings.plc:
                print(f"PLC link: {_address(str(settings.plc.host), station.plc.port)}")
            address = _address(settings.host, listener.getsockname()[1])
            print(f"Console: http://{address}/", flush=True)
            announce.start()
            _serve_web(station, listener, signals)


def _serve_web(station: "Station", listener: socket.socket, signals: ProcessSignals) -> None:
    import uvicorn

    from service.systemd import Supervision
    from service.web.app import create_app
    from service.web.connections import server_settings

    class Server(uvicorn.Server):
        def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
            return nullcontext()

        async def on_tick(self, counter: int) -> bool:
            if signals.should_stop():
                station.stopping.set()  # Ready must fall now, not when the last request has ended.
            return await super().on_tick(counter) or station.stopping.is_set()

    server = Server(server_settings(create_app(station)))
    with Supervision(station, lambda: server.started, signals.should_reload):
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
