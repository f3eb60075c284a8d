"""Enough of the Anthropic Messages API for Claude Code to complete a scripted turn."""

import json
import os
import re
import time
import uuid

from tests.e2e.mocks.script import file_to_write, next_step, remarks
from tests.e2e.mocks.server import ApiError

REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)
CWD = re.compile(r"[Ww]orking directory: (.+)")
DEFERRED = re.compile(r"^mcp__[\w-]+", re.MULTILINE)  # listed by name until they are loaded
LOAD_ID = "toolu_load_"  # marks ToolSearch calls, which are no steps of the script
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def respond(path, request):
    if path == "/v1/messages/count_tokens":
        return {"input_tokens": 100}
    if path != "/v1/messages":
        raise ApiError(404, "unknown path")
    block = next_block(request)
    said = remarks(current_turn(request)[0]) if block["type"] == "tool_use" else []
    message = {
        "id": "msg_" + uuid.uuid4().hex[:24],
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "content": [*({"type": "text", "text": text} for text in said), block],
        "stop_sequence": None,
        "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
        "usage": {"input_tokens": 100, "output_tokens": 20},
    }
    return events(message) if request.get("stream") else message


def error_body(status, message):
    error = {"type": ERROR_TYPES.get(status, "api_error"), "message": message}
    return {"type": "error", "error": error}


def limit_reply(seconds):
    reset = int(time.time()) + seconds
    unified = {
        "status": "rejected",
        "reset": reset,
        "representative-claim": "five_hour",
        "5h-status": "rejected",
        "5h-utilization": 1.0,
        "5h-reset": reset,
        "overage-status": "rejected",
        "overage-disabled-reason": "org_level_disabled",
    }
    headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in unified.items()}
    headers |= {"retry-after": seconds, "x-should-retry": "true"}
    return error_body(429, "mock usage limit"), headers


def next_block(request):
    if request.get("output_config", {}).get("format") and not request.get("tools"):
        return {"type": "text", "text": '{"title": "Mock title"}'}  # the CLI naming a session
    prompt, results = current_turn(request)
    verb, argument = next_step(text_of(request.get("system")) + "\n" + prompt, results)
    if verb == "say":
        return {"type": "text", "text": argument}
    if verb == "shell":
        return tool_use("Bash", {"command": argument})
    if verb == "read":
        return tool_use("Read", {"file_path": absolute(argument, request)})
    if verb == "write":
        path, text = file_to_write(argument)
        return tool_use("Write", {"file_path": absolute(path, request), "content": text})
    return named_tool_use(argument, request)


def current_turn(request):
    """Return the last user prompt and the text of each tool result that follows it."""
    prompt, results = "", []
    for message in request.get("messages", []):
        if message["role"] != "user":
            continue
        content = blocks(message["content"])
        found = [block for block in content if block["type"] == "tool_result"]
        texts = [REMINDER.sub("", block.get("text", "")).strip() for block in content]
        if found:
            steps = [block for block in found if not block["tool_use_id"].startswith(LOAD_ID)]
            results += [text_of(block.get("content")) for block in steps]
        elif any(texts):  # the last block only: an unanswered prompt is merged into the next
            prompt, results = [text for text in texts if text][-1], []
    return prompt, results


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(block["text"] for block in blocks(content) if block["type"] == "text")


def contents(request):
    return [request.get("system"), *(message["content"] for message in request["messages"])]


def context(request):
    return "\n".join(map(text_of, contents(request)))


def absolute(path, request):
    return os.path.join((CWD.findall(context(request)) or [""])[-1], path)


def tool_use(name, arguments, prefix="toolu_"):
    identifier = prefix + uuid.uuid4().hex[:24]
    return {"type": "tool_use", "id": identifier, "name": name, "input": arguments}


def named_tool_use(argument, request):
    """Call an MCP tool or else a built-in one, loading it first if the CLI has deferred it."""
    suffix, _, raw = argument.partition(" ")
    offered = [tool["name"] for tool in request.get("tools", [])]
    names = [name for name in DEFERRED.findall(context(request)) + offered if name.endswith(suffix)]
    name = min(names, key=lambda name: (not name.startswith("mcp__"), len(name)), default=suffix)
    load = {"query": "select:" + name}
    loaded = any(b.get("input") == load for content in contents(request) for b in blocks(content))
    if name not in offered and "ToolSearch" in offered and not loaded:
        return tool_use("ToolSearch", load, LOAD_ID)
    return tool_use(name, json.loads(raw or "{}"))


def events(message):
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    return [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        *(event for part in enumerate(message["content"]) for event in block_events(*part)),
        {"type": "message_delta", "usage": message["usage"], "delta": stop},
        {"type": "message_stop"},
    ]


def block_events(index, block):
    if block["type"] == "text":
        start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        start = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        {"type": "content_block_delta", "index": index, "delta": delta},
        {"type": "content_block_stop", "index": index},
    ]
