"""The base of the typed client's groups of methods."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from openharness_client.wire.paths import absolute

if TYPE_CHECKING:
    from openharness_client.wire.caller import Caller

PATH_PARAMETERS = ("project", "file", "old", "new", "confineTo")


class Namespace:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def _call(self, method: str, arguments: dict[str, Any]) -> Any:
        """`arguments` are the `locals()` of the typed method."""
        return self._caller.call(method, _as_params(arguments))

    def _stream(self, method: str, arguments: dict[str, Any]) -> Any:
        return self._caller.notifications(method, _as_params(arguments))


def _as_params(arguments: dict[str, Any]) -> dict[str, Any]:
    params = {camel_case(name): value for name, value in arguments.items() if name != "self"}
    for name, value in params.items():
        if name in PATH_PARAMETERS and isinstance(value, str | os.PathLike):
            params[name] = absolute(value)
        elif hasattr(value, "keys"):  # JSON cannot hold a mapping such as os.environ.
            params[name] = dict(value)
    return params


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))
