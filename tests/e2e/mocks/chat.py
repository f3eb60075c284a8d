"""Enough of the Chat Completions API for the CLIs that speak it to complete a scripted turn."""

import json
import re
import time
import uuid

from tests.e2e.mocks.script import DIRECTIVE, file_to_write, next_step, remarks

USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 20,
    "total_tokens": 120,
    "prompt_tokens_details": {"cached_tokens": 40},
}
TOOLS = {
    "write": ("write", "write_file", "create"),
    "read": ("read", "read_file", "view"),
    "shell": ("bash", "shell", "run_shell_command"),
}


def respond(path, request):
    message = {"role": "assistant", **next_message(request)}
    if "tool_calls" in message and (said := remarks(current_turn(request)[0])):
        message["content"] = "\n".join(said)
    end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": request["model"]}
    if not request.get("stream"):
        choices = [{**end, "message": message}]
        return {**head, "object": "chat.completion", "choices": choices, "usage": USAGE}
    head["object"] = "chat.completion.chunk"
    return [
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{**end, "delta": {}}], "usage": USAGE},
        "[DONE]",
    ]


def error_body(status, message):
    return {"error": {"message": message}}


def limit_reply(seconds):
    kind = "insufficient_quota"
    error = {"message": "You exceeded your current quota.", "type": kind, "code": kind}
    return {"error": error}, {"Retry-After": seconds}


def next_message(request):
    functions = [tool["function"] for tool in request.get("tools") or [] if "function" in tool]
    if not functions:
        return {"content": "Mock title"}  # the CLI is naming or summarising a session
    prompt, results = current_turn(request)
    instructions = [text_of(m) for m in request["messages"] if m["role"] in ("system", "developer")]
    verb, argument = next_step("\n".join([*instructions, prompt]), results)
    if verb == "say":
        return {"content": argument}
    if verb == "write" and any("custom" in tool for tool in request["tools"]):
        return {"tool_calls": [patch_call(*file_to_write(argument))]}
    tools = {function["name"]: function.get("parameters", {}) for function in functions}
    name, arguments = tool_call(verb, argument, tools)
    if name not in tools and "execute" in tools:
        name, arguments = script_call(name, arguments, json.dumps(request["messages"]))
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"index": 0, "id": new_id("call_"), "type": "function", "function": function}
    return {"tool_calls": [call]}


def current_turn(request):
    """Return the last script and the text of each tool result that follows it."""
    prompt, results = "", []
    for message in request.get("messages", []):
        text = text_of(message)
        if message["role"] == "tool":
            results.append(text)
        # These CLIs also send reminders of their own as the user's messages.
        elif message["role"] == "user" and DIRECTIVE.search(text):
            prompt, results = text, []
    return prompt, results


def tool_call(verb, argument, tools):
    if verb not in TOOLS:
        suffix, _, raw = argument.partition(" ")
        name = next((tool for tool in tools if tool.endswith(suffix)), suffix)
        return name, json.loads(raw or "{}")
    name = next((tool for tool in TOOLS[verb] if tool in tools), TOOLS[verb][0])
    path, text = file_to_write(argument)
    known = {
        "command": argument,
        "description": "Run it",
        "initial_wait": 600,  # or a slow command is left to run in the background
        **dict.fromkeys(("content", "file_text"), text),
        **dict.fromkeys(("path", "filePath", "file_path"), path),
    }
    taken = tools.get(name, {}).get("properties", {})
    return name, {key: value for key, value in known.items() if key in taken}


def script_call(name, arguments, messages):
    """A CLI may offer MCP tools only to scripts, and list them in its instructions."""
    if listed := re.search(rf"tools\.[\w.]*{re.escape(name)}(?=\()", messages):
        return "execute", {"code": f"return await {listed[0]}({json.dumps(arguments)})"}
    return name, arguments


def patch_call(path, text):
    """For some models a CLI offers only a tool that takes a patch as plain text."""
    added = "".join(f"+{line}\n" for line in text.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
    custom = {"name": "apply_patch", "input": patch}
    return {"index": 0, "id": new_id("call_"), "type": "custom", "custom": custom}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def new_id(prefix):
    return prefix + uuid.uuid4().hex[:12]
