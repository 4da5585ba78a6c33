"""Serves the console. Its files' address holds their hash, so a browser may keep them for good."""

import hashlib
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).with_name("console")
_POLICY = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
}


class _Lasting(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_POLICY | {"Cache-Control": "max-age=31536000, immutable"})
        return response


def add_console(app: FastAPI) -> None:
    content = b"".join(file.read_bytes() for file in sorted(_FOLDER.rglob("*.*")))
    place = f"console/{hashlib.sha256(content).hexdigest()[:12]}"
    page = (_FOLDER / "index.html").read_text("utf-8").replace('"console/', f'"{place}/')

    @app.get("/", include_in_schema=False)
    async def console() -> HTMLResponse:
        return HTMLResponse(page, headers=_POLICY | {"Cache-Control": "no-cache"})

    app.mount(f"/{place}", _Lasting(directory=_FOLDER))
