"""Compact JSON through `json`'s own C parts, which a property test compares with `json`.

`json` itself imports `re`. Measured on CPython 3.11, that takes the start of `ohctl sessions` from
20 to 30 ms of CPU time, and orjson takes more.
"""

from __future__ import annotations

import _json
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DEFAULTS: Any = types.SimpleNamespace(
    strict=True,
    object_hook=None,
    object_pairs_hook=None,
    parse_float=float,
    parse_int=int,
    parse_constant=float,
)
_scan = _json.make_scanner(_DEFAULTS)


def loads(line: str) -> Any:
    """Parse a line that the daemon wrote."""
    return _scan(line, 0)[0]


def dumps(value: object, *, ensure_ascii: bool = False) -> str:
    quote = _json.encode_basestring_ascii if ensure_ascii else _json.encode_basestring
    encode = _json.make_encoder({}, _refuse, quote, None, ":", ",", False, False, True)
    return "".join(encode(value, 0))


def _refuse(value: object) -> None:
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")
