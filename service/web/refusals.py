"""How a request is refused, and how that looks in the OpenAPI document."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import HTTPException
from starlette.requests import ClientDisconnect

from inspection.records import InputError, Record
from service.store.database import StoreError


class Refusal(Record):
    detail: str


def refusals(*codes: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`. A refusal is JSON, whatever the route gives otherwise."""
    content = {"application/json": {"schema": Refusal.model_json_schema()}}
    return {code: {"content": content} for code in codes}


@contextmanager
def refusing() -> Iterator[None]:
    """What the user got wrong is a 400, and what the machine could not do a 503."""
    try:
        yield
    except InputError as error:
        raise HTTPException(400, str(error)) from error
    except ClientDisconnect as error:
        raise HTTPException(408, "the body stopped before its end") from error
    except (StoreError, OSError) as error:
        raise HTTPException(503, str(error)) from error
