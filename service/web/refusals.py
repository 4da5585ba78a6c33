"""How a refused request looks, for the OpenAPI document."""

from typing import Any

from inspection.records import Record


class Refusal(Record):
    detail: str


def refusals(*codes: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`. A refusal is JSON, whatever the route gives otherwise."""
    content = {"application/json": {"schema": Refusal.model_json_schema()}}
    return {code: {"content": content} for code in codes}
