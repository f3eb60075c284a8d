"""The base of the typed client's groups of methods."""

from __future__ import annotations

import os

from openharness_client.wire.paths import absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from openharness_client.wire.caller import Caller

PATH_PARAMETERS = ("project", "file", "old", "new", "confineTo")


class Namespace:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def _call(self, method: str, /, **params: Any) -> Any:
        return self._caller.call(method, _as_json(params))

    def _stream(self, method: str, /, **params: Any) -> Any:
        return self._caller.notifications(method, _as_json(params))


def _as_json(params: dict[str, Any]) -> dict[str, Any]:
    for name, value in params.items():
        if name in PATH_PARAMETERS and isinstance(value, str | os.PathLike):
            params[name] = absolute(value)
        elif hasattr(value, "keys"):  # such as os.environ
            params[name] = dict(value)
    return params
