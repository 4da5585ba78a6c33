"""Who may read results, and who may change anything."""

import ipaddress
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from service.station import Station


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _station(request: Request) -> Station:
    station: Station = request.app.state.station
    return station


TheStation = Annotated[Station, Depends(_station)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def may_change(station: TheStation, bearer: _Bearer) -> None:
    if not (bearer and secrets.compare_digest(bearer.credentials.encode(), station.token.encode())):
        raise HTTPException(
            401,
            "send the token from the station's data folder as `Authorization: Bearer`",
            {"WWW-Authenticate": "Bearer"},
        )


async def may_read(request: Request, station: TheStation, bearer: _Bearer) -> None:
    # A hostile web page can point its own name at loopback; that shows in the Host header.
    if not (is_loopback(station.config.host) and is_loopback(request.url.hostname or "")):
        await may_change(station, bearer)
