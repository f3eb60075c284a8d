"""MCP's messages, by handshake and in the stateless revision. It reads and writes nothing."""

from __future__ import annotations

import json

from openharness_client.errors import (
    InvalidParams,
    InvalidRequest,
    MethodNotFound,
    OpenHarnessError,
    ParseError,
)
from openharness_client.version import VERSION
from openharness_mcp_shim.catalogue import INSTRUCTIONS, TOOLS
from openharness_mcp_shim.host import Host
from openharness_mcp_shim.tools import Tools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    Json = dict[str, Any]

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSIONS = ("2026-07-28",)
META = "io.modelcontextprotocol/"
SERVER_INFO = {"name": "openharness", "version": VERSION}
OFFER = {"capabilities": {"tools": {}}, "instructions": INSTRUCTIONS}
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class UnsupportedVersion(OpenHarnessError):
    code = -32022


class _Cancelled(Exception):
    pass


class Server:
    def __init__(self, env: Mapping[str, str], on_wait: Callable[[], None]) -> None:
        """`on_wait` is called for each second that a tool takes."""
        self._env = env
        self._tools = Tools(on_wait)
        self._current_id: object = None
        self._client_info: object = None

    def answer(self, line: bytes) -> Json | list[Json] | None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return _failure(None, ParseError("not JSON, or too long"))
        if isinstance(message, list) and message:
            return [reply for request in message if (reply := self._reply(request))]
        return self._reply(message)

    def answer_meanwhile(self, line: bytes) -> Json | None:
        """While a tool waits: answer a ping, or raise if the line cancels it. None for the rest."""
        try:
            message = json.loads(line)
            if message["method"] == "ping":
                return {"jsonrpc": "2.0", "id": message["id"], "result": {}}
            cancels = message["method"] == "notifications/cancelled"
            if cancels and message["params"]["requestId"] == self._current_id:
                raise _Cancelled
        except (ValueError, RecursionError, KeyError, TypeError):
            pass
        return None

    def _reply(self, request: object) -> Json | None:
        if not isinstance(request, dict):
            return _failure(None, InvalidRequest("a request is a JSON object"))
        if "id" not in request or "result" in request or "error" in request:
            return None
        self._current_id = request["id"]
        try:
            result = self._result(request.get("method"), _object(request, "params"))
        except _Cancelled:
            return None
        except OpenHarnessError as error:
            return _failure(request["id"], error)
        return {"jsonrpc": "2.0", "id": request["id"], "result": result}

    def _result(self, method: object, params: Json) -> Json:
        if method == "initialize":
            return self._initialize(params)
        meta = _object(params, "_meta")
        version = meta.get(f"{META}protocolVersion")
        if version and version not in STATELESS_VERSIONS + HANDSHAKE_VERSIONS:
            data = {"supported": STATELESS_VERSIONS, "requested": version}
            raise UnsupportedVersion("unsupported protocol version", data)
        if method == "ping" and version not in STATELESS_VERSIONS:
            return {}
        result: Json
        if method == "server/discover":
            about = {f"{META}serverInfo": SERVER_INFO}
            result = {"supportedVersions": STATELESS_VERSIONS, "_meta": about, **OFFER, **UNCACHED}
        elif method == "tools/list":
            result = {"tools": TOOLS, **UNCACHED}
        elif method == "tools/call":
            host = Host(meta.get(f"{META}clientInfo", self._client_info), meta, self._env)
            result = self._tools.call(params.get("name"), _object(params, "arguments"), host)
        else:
            raise MethodNotFound(f"unknown method {method!r}")
        return {**result, "resultType": "complete"}

    def _initialize(self, params: Json) -> Json:
        self._client_info = params.get("clientInfo")
        asked = params.get("protocolVersion")
        version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
        return {"protocolVersion": version, "serverInfo": SERVER_INFO, **OFFER}


def _object(holder: Json, key: str) -> Json:
    value = holder.get(key) or {}
    if not isinstance(value, dict):
        raise InvalidParams(f"{key} must be an object")
    return value


def _failure(identity: object, error: OpenHarnessError) -> Json:
    body: Json = {"code": error.code, "message": str(error)}
    if error.data is not None:
        body["data"] = error.data
    return {"jsonrpc": "2.0", "id": identity, "error": body}
