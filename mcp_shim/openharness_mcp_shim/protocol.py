"""Answers MCP messages, with a handshake or in the stateless revision. It does no I/O."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from openharness_client.errors import (
    InvalidParams,
    InvalidRequest,
    MethodNotFound,
    OpenHarnessError,
    ParseError,
)
from openharness_client.version import VERSION
from openharness_mcp_shim.definitions import INSTRUCTIONS, TOOLS
from openharness_mcp_shim.tools import CallingAgent, Tools

Json = dict[str, Any]

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSIONS = ("2026-07-28",)
META = "io.modelcontextprotocol/"
SERVER_INFO = {"name": "openharness", "version": VERSION}
CAPABILITIES = {"capabilities": {"tools": {}}, "instructions": INSTRUCTIONS}
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class UnsupportedVersion(OpenHarnessError):
    code = -32022


def parse(line: bytes) -> object:
    """A message, or the `ParseError` to answer with."""
    try:
        return json.loads(line, parse_constant=int)  # `int` refuses NaN and Infinity.
    except (ValueError, RecursionError):
        return ParseError("not JSON, or too long")


def is_ping(message: object) -> bool:
    return isinstance(message, dict) and message.get("method") == "ping"


def cancels(message: object, request: object) -> bool:
    match message, request:
        case {"method": "notifications/cancelled", "params": {"requestId": named}}, {"id": own}:
            return bool(named == own)
    return False


class McpServer:
    def __init__(self, env: Mapping[str, str], on_wait: Callable[[], None]) -> None:
        """`on_wait` is called for each second that a tool takes; it may raise to give up."""
        self._env = env
        self._tools = Tools(on_wait)
        self._client_info: object = None

    def answer(self, message: object) -> Json | list[Json] | None:
        if isinstance(message, ParseError):
            return _failure(None, message)
        if isinstance(message, list) and message:
            return [reply for request in message if (reply := self._reply(request))]
        return self._reply(message)

    def _reply(self, request: object) -> Json | None:
        if not isinstance(request, dict):
            return _failure(None, InvalidRequest("a request is a JSON object"))
        if "result" in request or "error" in request:
            return None
        request_id, method = request.get("id"), request.get("method")
        if "id" in request and type(request_id) not in (str, int):
            return _failure(None, InvalidRequest("id must be a string or an integer"))
        # People who try the server by hand leave "jsonrpc" out.
        if request.get("jsonrpc", "2.0") != "2.0" or not isinstance(method, str):
            return _failure(
                request_id, InvalidRequest('a request has "jsonrpc": "2.0" and "method"')
            )
        if request_id is None:
            return None
        try:
            result = self._result(method, _object(request, "params"))
        except OpenHarnessError as error:
            return _failure(request_id, error)
        return {"jsonrpc": "2.0", "id": request_id, "result": result}

    def _result(self, method: str, params: Json) -> Json:
        if method == "initialize":
            return self._initialize(params)
        meta = _object(params, "_meta")
        is_stateless = _is_stateless(method, meta)
        if method == "ping" and not is_stateless:
            return {}
        result: Json
        if method == "server/discover":
            about = {f"{META}serverInfo": SERVER_INFO}
            result = {
                "supportedVersions": STATELESS_VERSIONS,
                "_meta": about,
                **CAPABILITIES,
                **UNCACHED,
            }
        elif method == "tools/list":
            if params.get("cursor") is not None:
                raise InvalidParams("unknown cursor: all tools are on the first page")
            result = {"tools": TOOLS, **UNCACHED}
        elif method == "tools/call":
            caller = CallingAgent(meta.get(f"{META}clientInfo", self._client_info), meta, self._env)
            result = self._tools.call(params.get("name"), _object(params, "arguments"), caller)
        else:
            raise MethodNotFound(f"unknown method {method!r}")
        return {**result, "resultType": "complete"}

    def _initialize(self, params: Json) -> Json:
        self._client_info = params.get("clientInfo")
        asked = params.get("protocolVersion")
        version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
        return {"protocolVersion": version, "serverInfo": SERVER_INFO, **CAPABILITIES}


def _is_stateless(method: str, meta: Json) -> bool:
    """Raises if a stateless request lacks its version or capabilities, or has a bad version."""
    version = meta.get(f"{META}protocolVersion")
    capabilities = meta.get(f"{META}clientCapabilities")
    is_bare = version is None and capabilities is None and method != "server/discover"
    if is_bare or version in HANDSHAKE_VERSIONS:
        return False
    if isinstance(version, str) and version not in STATELESS_VERSIONS:
        data = {"supported": STATELESS_VERSIONS, "requested": version}
        raise UnsupportedVersion("unsupported protocol version", data)
    if not (isinstance(version, str) and isinstance(capabilities, dict)):
        raise InvalidParams(f"_meta needs {META}protocolVersion and {META}clientCapabilities")
    return True


def _object(holder: Json, key: str) -> Json:
    value = holder.get(key)
    if not isinstance(value, dict | None):
        raise InvalidParams(f"{key} must be an object")
    return value or {}


def _failure(request_id: object, error: OpenHarnessError) -> Json:
    body: Json = {"code": error.code, "message": str(error)}
    if error.data is not None:
        body["data"] = error.data
    return {"jsonrpc": "2.0", "id": request_id, "error": body}
