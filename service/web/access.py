"""Who may read results, and who may change anything."""

import ipaddress
import re
import secrets
from collections.abc import Iterable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.datastructures import Headers
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.types import ASGIApp, Receive, Scope, Send

from service.station import Station

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+?)\.?)(?::[0-9]*)?")


def host_name(header: str) -> str:
    """The name or address in a Host header, without its port. Empty if it is malformed."""
    match = _HOST.fullmatch(header.lower())
    return match[1] or match[2] if match else ""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class OnlyHosts:
    """Refuses a request that was sent to any name but these. Loopback always passes."""

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app, self._names = app, {host_name(name) or name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http":
            name = host_name(Headers(scope=scope).get("host", ""))
            if not (name in self._names or is_loopback(name)):
                answer = JSONResponse({"detail": "this name is not in `allowed_hosts`"}, 421)
        await answer(scope, receive, send)


async def _station(request: Request) -> Station:
    station: Station = request.app.state.station
    return station


TheStation = Annotated[Station, Depends(_station)]
bearer_of = HTTPBearer(auto_error=False)
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(bearer_of)]


async def may_change(station: TheStation, bearer: _Bearer) -> None:
    if not (bearer and secrets.compare_digest(bearer.credentials.encode(), station.token.encode())):
        raise HTTPException(
            401,
            "send the token from the station's data folder as `Authorization: Bearer`",
            {"WWW-Authenticate": "Bearer"},
        )


async def may_read(request: Request, station: TheStation, bearer: _Bearer) -> None:
    # A hostile web page can point its own name at loopback; that shows in the Host header.
    name = host_name(request.headers.get("host", ""))
    if not (is_loopback(station.config.host) and is_loopback(name)):
        await may_change(station, bearer)
