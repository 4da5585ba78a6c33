"""`aoi serve`"""

import logging
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from inspection.records import InputError
from service.cli.terminal import ConfigOption, describe, printable


def serve(
    config: ConfigOption = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where records, pictures and the token go.")
    ] = None,
) -> None:
    """Run a station, with its REST interface and console."""
    import uvicorn

    from service.cli.announcer import Announcer
    from service.config import load_config
    from service.station import Station
    from service.web.app import create_app

    logging.getLogger("engines").setLevel(logging.INFO)  # Which back end runs, and why.
    given = {"port": port, "data_dir": data_dir}
    settings = load_config(config).model_copy(
        update={k: v for k, v in given.items() if v is not None}
    )
    # uvicorn raises the signal again once it has stopped; the station must still close in order.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    with (
        _listen(settings.host, settings.port) as listener,
        closing(Announcer()) as announce,
        Station(settings, announce) as station,
    ):
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        print(describe(station.provenance))
        print(printable(f"Data and token: {settings.data_dir}"))
        print(f"Console: http://{host}:{listener.getsockname()[1]}/", flush=True)
        web = uvicorn.Config(create_app(station), log_level="warning", timeout_graceful_shutdown=15)
        uvicorn.Server(web).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
