"""Routes that take JSON. FastAPI would read a body whole before it asks for the token."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.types import Message

from inspection.parsing import check_shape
from service.toml_files import MAX_BYTES
from service.web.access import bearer_of, may_change, may_read
from service.web.refusals import refusals, refusing

changing = [Depends(may_change)]

_MOST_ERRORS = 20


class JsonRoute(APIRoute):
    """A body needs the token, and is held to the limits of a recipe file."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if self.body_field:
                await may_change(request.app.state.station, await bearer_of(request))
                request = Request(request.scope, _giving(await _checked_body(request)))
            try:
                return await handler(request)
            except RequestValidationError as error:
                # FastAPI's own answer quotes the input with each error, and fails to quote 1e999.
                errors = error.errors()[:_MOST_ERRORS]
                detail = [{key: each[key] for key in ("type", "loc", "msg")} for each in errors]
                return JSONResponse({"detail": detail}, 422)

        return guarded


async def _checked_body(request: Request) -> bytes:
    body = bytearray()
    with refusing():
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                raise HTTPException(413, f"the body is larger than {MAX_BYTES >> 20} MiB")
    try:
        check_shape(from_json(content := bytes(body).removeprefix("\ufeff".encode())))
    except ValueError as error:
        raise HTTPException(400, f"the body cannot be read as JSON in UTF-8: {error}") from error
    return content


def _giving(body: bytes) -> Callable[[], Awaitable[Message]]:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    return receive


def json_router() -> APIRouter:
    """All of its routes count as reading. One that changes anything adds `changing`."""
    return APIRouter(
        prefix="/api/v1",
        dependencies=[Depends(may_read)],
        responses=refusals(401),
        route_class=JsonRoute,
    )
