"""Routes that take JSON. FastAPI reads a body whole before it asks for the token."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic_core import from_json, to_json
from starlette.types import Message

from service.toml_files import MAX_BYTES


class JsonRoute(APIRoute):
    """Refuses a body that is larger than a recipe file, nested too deeply, or not Unicode."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if self.body_field:
                request = Request(request.scope, _giving(await _checked_body(request)))
            try:
                return await handler(request)
            except RequestValidationError as error:  # FastAPI's own answer fails to quote 1e999.
                wrong = to_json({"detail": jsonable_encoder(error.errors())}, inf_nan_mode="null")
                return Response(wrong, 422, media_type="application/json")

        return guarded


async def _checked_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            raise HTTPException(413, f"the body is larger than {MAX_BYTES >> 20} MiB")
    try:
        from_json(content := bytes(body).removeprefix("\ufeff".encode()))
    except ValueError as error:
        raise HTTPException(400, f"the body is not JSON in UTF-8: {error}") from error
    return content


def _giving(body: bytes) -> Callable[[], Awaitable[Message]]:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    return receive
