"""From one request line to the bytes of its answer."""

import logging
import re
from collections.abc import Iterator
from typing import Any

import orjson
from pydantic import BaseModel

from openharness_client.errors import (
    InternalError,
    InvalidParams,
    InvalidRequest,
    OpenHarnessError,
    ParseError,
)
from openharness_daemon.errors import Cancelled
from openharness_daemon.rpc.registry import Call, find_method

LARGEST_BATCH = 1000
# A parsed value takes up to 30 times as much memory as its JSON.
MOST_VALUES = 200_000
DENIED = (
    "the daemon may not open {}; check its permissions. On macOS, give the daemon's Python Full "
    "Disk Access (System Settings > Privacy & Security), or keep the project outside Desktop, "
    "Documents and Downloads"
)

_STRING = re.compile(rb'"(?>[^"\\]++|\\.)*+"?')

log = logging.getLogger(__name__)


def answer(line: bytes, call: Call) -> Iterator[bytes]:
    """Yield the answer in pieces, so that a batch holds one result in memory at a time."""
    if _has_too_many_values(line):
        limits = f"{LARGEST_BATCH} requests and {MOST_VALUES} JSON values"
        yield refusal(InvalidRequest(f"a line may hold {limits}"))
        return
    try:
        message = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        yield refusal(ParseError(f"not JSON: {error}"))
        return
    if not isinstance(message, list):
        if reply := _reply(message, call):
            yield reply + b"\n"
    elif not 0 < len(message) <= LARGEST_BATCH:
        yield refusal(InvalidRequest(f"a batch holds 1 to {LARGEST_BATCH} requests"))
    else:
        opening = b"["
        for request in message:
            if reply := _reply(request, call):
                yield opening + reply
                opening = b","
        if opening == b",":
            yield b"]\n"


def refusal(error: OpenHarnessError) -> bytes:
    """Return the error answer to a line whose id is not known."""
    return _failure(None, error) + b"\n"


def encode(value: object) -> bytes:
    return orjson.dumps(value, default=_as_json)


def _has_too_many_values(line: bytes) -> bool:
    if len(line) <= MOST_VALUES:
        return False
    structure, strings = _STRING.subn(b"", line, MOST_VALUES)
    return strings + sum(map(structure.count, b",[{")) > MOST_VALUES


def _reply(request: Any, call: Call) -> bytes | None:
    if not isinstance(request, dict):
        return _failure(None, InvalidRequest("a request is a JSON object"))
    request_id = request.get("id")
    if isinstance(request_id, bool | list | dict):
        return _failure(None, InvalidRequest("id must be a string, a number or null"))
    if request.get("jsonrpc") != "2.0" or not isinstance(request.get("method"), str):
        return _failure(request_id, InvalidRequest('a request has "jsonrpc": "2.0" and a "method"'))
    try:
        reply = encode({"jsonrpc": "2.0", "id": request_id, "result": _result(request, call)})
    except Cancelled:
        raise
    except OpenHarnessError as error:
        reply = _failure(request_id, error)
    except PermissionError as error:
        reply = _failure(request_id, OpenHarnessError(DENIED.format(error.filename or "a file")))
    except OSError as error:
        log.exception("%s failed", request["method"])
        reply = _failure(request_id, OpenHarnessError(str(error)))
    except Exception as error:
        log.exception("%s failed", request["method"])
        cause = f"internal error ({type(error).__name__}); see {call.daemon.state_dir}/daemon.log"
        reply = _failure(request_id, InternalError(cause))
    return reply if "id" in request else None


def _result(request: dict[str, Any], call: Call) -> object:
    method = find_method(request["method"])
    params = request.get("params")
    if params in (None, []):
        params = {}
    if not isinstance(params, dict):
        raise InvalidParams("params must be an object of named parameters")
    return method.handler(call, method.params.from_request(params))


def _failure(request_id: object, error: OpenHarnessError) -> bytes:
    # A message may quote a file name that is not UTF-8.
    message = str(error).encode(errors="backslashreplace").decode()
    body: dict[str, object] = {"code": error.code, "message": message}
    if error.data is not None:
        body["data"] = error.data
    return encode({"jsonrpc": "2.0", "id": request_id, "error": body})


def _as_json(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    raise TypeError
