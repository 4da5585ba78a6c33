"""Talking to a station that runs on this machine."""

import ipaddress
import json
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Annotated, Any

import typer

from inspection.records import InputError

PortOption = Annotated[
    int | None, typer.Option(min=1, max=65535, metavar="N", help="If not the configured one.")
]
DataDirOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The data folder, if not the configured one.")
]

_PATIENCE_S = 30


class RunningStation:
    """Found as `aoi serve` would place it. The token is read from its data folder."""

    def __init__(self, config: Path | None, port: int | None, data_dir: Path | None) -> None:
        from service.config import load_config

        settings = load_config(config)
        self._host, self._port = settings.host, port or settings.port
        with suppress(ValueError):
            if (address := ipaddress.ip_address(self._host)).is_unspecified:
                self._host = "127.0.0.1" if address.version == 4 else "::1"
        path = (data_dir or settings.data_dir) / "token"
        try:
            self._token = path.read_text("utf-8-sig").strip()
        except OSError as error:
            raise InputError(
                f"{path}: {error.strerror}; name the station with --config or --data-dir"
            ) from error

    def ask(self, method: str, path: str, body: object = None) -> Any:
        """The answer's JSON, if it has any. A refusal raises InputError."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        where = f"{self._host}, port {self._port}"
        try:
            with closing(HTTPConnection(self._host, self._port, _PATIENCE_S)) as connection:
                content = None if body is None else json.dumps(body)
                connection.request(method, f"/api/v1{path}", content, headers)
                response = connection.getresponse()
                answer = json.loads(response.read() or "null")
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(f"no station answers on {where}: {error}") from error
        if response.status < 300:
            return answer
        detail = answer["detail"]
        if isinstance(detail, list):
            detail = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in detail)
        raise InputError(detail)
