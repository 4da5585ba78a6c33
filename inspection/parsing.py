"""Turns what a user wrote into a record, at a cost that grows no faster than its size."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from inspection.records import InputError, Record, explain

Parsed = TypeVar("Parsed", bound=Record)

MAX_NESTING = 32
MAX_KEY_CHARACTERS = 256
MOST_VALUES = 50_000
TOO_DEEP = f"it is nested more than {MAX_NESTING} deep"
_MOST_DIGITS = 300
"""More overflow a float, and thousands could be stored but not read back."""
TOO_MANY_DIGITS = f"it holds a number of more than {_MOST_DIGITS} digits"

_TOO_LARGE = 10**_MOST_DIGITS
_QUOTED_TOO_LARGE = re.compile(rf"\s*+[+-]?[\d_]{{{_MOST_DIGITS + 1}}}")


def levels(value: Any) -> Iterator[list[Any]]:
    """The lists and tables in a parsed document, from the outermost level in."""
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_NESTING):
        yield level
        level = [each for each in _inside(level) if type(each) in (list, dict)]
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
        if any(map(_has_too_many_digits, _inside(level))):
            raise InputError(TOO_MANY_DIGITS)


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


def _inside(level: list[Any]) -> Iterator[Any]:
    return chain.from_iterable(each.values() if type(each) is dict else each for each in level)


def _has_too_many_digits(value: Any) -> bool:
    """pydantic takes a number in quotes too."""
    if type(value) is str:
        return bool(_QUOTED_TOO_LARGE.match(value))
    return type(value) is int and abs(value) >= _TOO_LARGE
