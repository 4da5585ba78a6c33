"""Label files as text, XML, JSON and YAML, within limits of size and nesting."""

import json
import math
import re
from pathlib import Path
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import yaml

from camera.files.text import read_text
from inspection.parsing import MAX_NESTING, TOO_DEEP, TOO_MANY_DIGITS, levels
from inspection.records import InputError
from training.data.problems import LabelError, Place

MAX_BYTES = 512 << 20
MAX_YAML_BYTES = 256 << 10
MAX_ITEMS = 5_000_000
"""Lines, XML elements, or JSON lists and objects. Each takes far more memory than its text."""
MAX_TAG_BYTES = 16 << 20
MAX_COORDINATE = 1e9

_PIECE_BYTES = 1 << 20
"""expat before 2.6 reads an unfinished tag again with each piece."""


class Node(Element):
    __slots__ = ("place",)
    place: Place

    def all(self, path: str) -> list["Node"]:
        return [node for node in self.iterfind(path) if isinstance(node, Node)]

    def word(self, path: str) -> str:
        return (self.findtext(path) or "").strip()


def read_lines(path: Path, most: int, comment: str = "#") -> list[tuple[Place, str]]:
    """Those that hold more than a comment, stripped."""
    if (text := read_text(path, MAX_BYTES).rstrip()).count("\n") >= most:
        raise InputError(f"it has more than {most} lines")
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [
        (Place(path, n), line) for n, line in lines if line and not f"{line} ".startswith(comment)
    ]


def read_xml(path: Path) -> Node:
    parser, builder, depth = expat.ParserCreate("UTF-8"), TreeBuilder(element_factory=Node), 0
    whole = read_text(path, MAX_BYTES)
    text = whole.lstrip()
    if text.count("<") - text.count("</") > MAX_ITEMS:
        raise InputError(f"it has more than {MAX_ITEMS} elements")
    skipped = whole.count("\n", 0, len(whole) - len(text))

    def here() -> Place:
        return Place(path, parser.CurrentLineNumber + skipped)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_NESTING:
            raise LabelError(TOO_DEEP, here())
        node = builder.start(tag, attributes)
        assert isinstance(node, Node)
        node.place = here()

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse(*_: object) -> NoReturn:
        raise LabelError("it declares XML entities or defaults, which no label file needs", here())

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    try:
        for first in range(0, len(data := memoryview(text.encode())), _PIECE_BYTES):
            if first - parser.CurrentByteIndex > MAX_TAG_BYTES:
                raise LabelError(f"it has a tag of more than {MAX_TAG_BYTES >> 20} MiB", here())
            parser.Parse(data[first : first + _PIECE_BYTES])
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise LabelError(f"it is not valid XML: {expat.ErrorString(error.code)}", here()) from error
    root = builder.close()
    assert isinstance(root, Node)
    return root


class JsonFile:
    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path, MAX_BYTES)
        if self._text.count("[") + self._text.count("{") > MAX_ITEMS:
            raise InputError(f"it has more than {MAX_ITEMS} lists and objects")
        try:
            self.value = json.loads(self._text)
        except json.JSONDecodeError as error:
            place = Place(path, error.lineno)
            raise LabelError(f"it is not valid JSON: {error.msg}", place) from error
        except RecursionError as error:
            raise InputError(TOO_DEEP) from error
        except ValueError as error:
            raise InputError(TOO_MANY_DIGITS) from error
        for _ in levels(self.value):
            pass

    def has(self, *keys: str) -> bool:
        return isinstance(self.value, dict) and all(key in self.value for key in keys)

    def records(self, name: str, key: str) -> list[tuple[Place, dict[str, Any]]]:
        """The objects in a top-level list, each at the line of a key that only they have."""
        records = self.value.get(name) or []
        if not isinstance(records, list) or not all(isinstance(r, dict) for r in records):
            raise InputError(f"`{name}` is not a list of objects")
        lines, line, start = [], 1, 0
        for match in re.finditer(rf'"{key}"\s*:', self._text):
            line, start = line + self._text.count("\n", start, match.start()), match.start()
            lines.append(line)
        known = len(lines) == len(records)
        return [(Place(self.path, lines[i] if known else None), r) for i, r in enumerate(records)]


def read_yaml(path: Path) -> Any:
    """Every scalar stays text, so that a class may be named `no` or `010`."""
    text, depth = read_text(path, MAX_YAML_BYTES), 0
    try:
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > MAX_NESTING:
                place = Place(path, event.start_mark.line + 1 if event.start_mark else None)
                raise LabelError(f"it has an alias or is nested over {MAX_NESTING} deep", place)
        return yaml.load(text, yaml.BaseLoader)
    except LabelError:
        raise
    except yaml.MarkedYAMLError as error:
        place = Place(path, error.problem_mark.line + 1 if error.problem_mark else None)
        raise LabelError(f"it is not valid YAML: {error.problem}", place) from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # The last two, for escapes.
        raise InputError(f"it is not valid YAML: {error}") from error


def numbers(values: Any, place: Place, count: int | None = None) -> list[float]:
    """A list of numbers or of their texts."""
    if not isinstance(values, list | tuple) or count not in (None, len(values)):
        raise LabelError(f"expected {count or 'some'} numbers, not {values!r:.40}", place)
    found = []
    for value in values:
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not abs(number) <= MAX_COORDINATE:
            raise LabelError(f"expected a number such as 12 or 0.5, not {value!r:.40}", place)
        found.append(number)
    return found
