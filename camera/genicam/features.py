"""Reads and writes a camera's features. Every refusal says what the camera offers instead."""

import difflib
import math
import time
from collections.abc import Iterator
from typing import Any

from genicam import genapi

from camera.genicam.faults import CameraError, failing_as
from camera.genicam.settings import Feature, Module

_COMMAND_S = 10
_ROUNDING = 0.02
"""How far a camera may move a float, such as an exposure time, to fit its own clock."""
_VALUE_TYPES = {
    genapi.IBoolean: (bool,),
    genapi.IEnumeration: (str,),
    genapi.IFloat: (int, float),
    genapi.IInteger: (int,),
    genapi.IString: (str,),
    genapi.ICommand: (type(None),),
}


class Features:
    def __init__(self, acquirer: Any) -> None:
        modules: dict[Module, Any] = {
            "camera": acquirer.remote_device,
            "stream": acquirer.data_streams[0],
            "device": acquirer.device,
            "interface": acquirer.interface,
            "system": acquirer.system,
        }
        self._maps = {name: _described(module.node_map) for name, module in modules.items()}

    def find(self, name: str, module: Module = "camera") -> Any:
        """The feature's node, or None."""
        nodes = self._maps[module]
        node = nodes.get_node(name) if nodes and nodes.has_node(name) else None
        return node if type(node) in _VALUE_TYPES and genapi.is_implemented(node) else None

    def node(self, name: str, module: Module = "camera") -> Any:
        if (node := self.find(name, module)) is not None:
            return node
        names = self._names(module)
        hints = [f"did you mean {close}? " for close in difflib.get_close_matches(name, names, 1)]
        hints += [f"the {m} module has one. " for m in self._modules_with(name)]
        raise CameraError(
            f"the {module} module has no feature {name}; {''.join(hints)}"
            f"It offers {', '.join(names) or 'none'}"
        )

    def geometry(self, name: str) -> Any:
        """The value of a feature that, with a frame grabber, may be the grabber's."""
        modules = self._modules_with(name) or ["camera"]
        return self.node(name, modules[0]).value

    def prefer(self, name: str, value: str, module: Module = "camera") -> None:
        """Choose an entry of an enumeration, if the camera has it."""
        node = self.find(name, module)
        if type(node) is genapi.IEnumeration and genapi.is_writable(node):
            node.value = value if value in node.symbolics else node.value

    def write(self, feature: Feature) -> None:
        node, value = self.node(feature.name, feature.module), feature.value
        what = feature.name if value is None else f"{feature.name} = {value!r}"
        if not genapi.is_writable(node):
            if value is not None and genapi.is_readable(node) and _holds(node, value):
                return
            raise CameraError(
                f"{what}: the feature is read-only, or locked by another; check their order"
            )
        refusal = f"{what} is refused; it takes {_offer(node)}"
        unlisted = type(node) is genapi.IEnumeration and value not in node.symbolics
        if unlisted or type(value) not in _VALUE_TYPES[type(node)]:
            raise CameraError(refusal)
        with failing_as(refusal):
            if value is None:
                _run(node, what)
            else:
                node.value = value
                numeric = type(value) in (int, float)
                if numeric and genapi.is_readable(node) and not _holds(node, value):
                    raise CameraError(f"{refusal}, but changed this value to {node.value}")

    def listing(self) -> Iterator[tuple[Module, str, str, str]]:
        """The module, name and value of each feature, and what may be written to it."""
        for module in self._maps:
            for name in self._names(module):
                node = self.node(name, module)
                try:
                    value = node.to_string() if genapi.is_readable(node) else ""
                    offer = _offer(node) if genapi.is_writable(node) else "nothing now"
                except Exception:  # One feature that the camera fails on must not hide the rest.
                    value, offer = "", "the camera gave an error"
                yield module, name, value, offer

    def _modules_with(self, name: str) -> list[Module]:
        return [module for module in self._maps if self.find(name, module) is not None]

    def _names(self, module: Module) -> list[str]:
        nodes = self._maps[module].nodes if self._maps[module] else ()
        names = (node.node.name for node in nodes if node.node.is_feature())
        return sorted(name for name in names if self.find(name, module) is not None)


def _described(node_map: Any) -> Any:
    """None for a module without a description, to which Harvesters gives an unusable map."""
    try:
        return node_map if node_map and node_map.has_node("Root") else None
    except genapi.AccessException:
        return None


def _holds(node: Any, value: Any) -> bool:
    if type(node) is genapi.IFloat and isinstance(value, int | float):
        return math.isclose(node.value, value, rel_tol=_ROUNDING)
    return bool(node.value == value)


def _run(command: Any, what: str) -> None:
    command.execute()
    give_up_s = time.monotonic() + _COMMAND_S
    while not command.is_done():
        if time.monotonic() > give_up_s:
            raise CameraError(f"{what} did not finish within {_COMMAND_S} s")
        time.sleep(0.01)


def _offer(node: Any) -> str:
    match node:
        case genapi.IEnumeration():
            return f"one of {', '.join(node.symbolics)}"
        case genapi.IInteger():
            steps = f" in steps of {node.inc}" if node.inc > 1 else ""
            return f"a whole number from {node.min} to {node.max}{steps}"
        case genapi.IFloat():
            return f"a number from {node.min:g} to {node.max:g}"
        case genapi.IBoolean():
            return "true or false"
        case genapi.ICommand():
            return "no value, being a command"
    return "text"
