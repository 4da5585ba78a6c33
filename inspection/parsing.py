"""Turns what a user wrote into a record, at a cost that grows no faster than its size."""

from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from inspection.records import InputError, Record, explain

Parsed = TypeVar("Parsed", bound=Record)

MAX_NESTING = 32
MAX_KEY_CHARACTERS = 256
MOST_VALUES = 50_000
TOO_DEEP = f"it is nested more than {MAX_NESTING} deep"


def levels(value: Any) -> Iterator[list[Any]]:
    """The lists and tables in a parsed document, from the outermost level in."""
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_NESTING):
        yield level
        contents = (each.values() if type(each) is dict else each for each in level)
        level = [v for content in contents for v in content if type(v) in (list, dict)]
    if level:
        raise InputError(TOO_DEEP)


def check_shape(value: Any, most_values: int = MOST_VALUES) -> None:
    """pydantic makes an error for each wrong value, and copies into it every key above it."""
    count = 0
    for level in levels(value):
        if (count := count + sum(map(len, level))) > most_values:
            raise InputError(f"it holds more than {most_values} values")
        keys = (key for each in level if type(each) is dict for key in each)
        if len(longest := max(keys, key=len, default="")) > MAX_KEY_CHARACTERS:
            raise InputError(f"the key {longest:.20}... has over {MAX_KEY_CHARACTERS} characters")


def parse_json(text: str, record: type[Parsed], most_values: int = MOST_VALUES) -> Parsed:
    """Raises InputError."""
    try:
        values = from_json(text)
    except ValueError as error:
        raise InputError(f"it is not valid JSON: {error}") from error
    check_shape(values, most_values)
    try:
        return record.model_validate(values)
    except ValidationError as error:
        raise InputError(explain(error)) from error
