"""Enough of the OpenAI Responses API for Codex CLI to complete a scripted turn."""

import json
import shlex
import time
import uuid

from tests.e2e.mocks.script import file_to_write, next_step, remarks

INJECTED = ("<environment_context>", "<subagent_notification>", "<turn_aborted>")
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 40},
    "output_tokens": 20,
    "output_tokens_details": {"reasoning_tokens": 5},
    "total_tokens": 120,
}


def respond(_path, request):
    item, key = next_item(request), uuid.uuid4().hex[:12]
    items = [item]
    if item["type"] != "message":
        item["call_id"] = f"call_{key}"
        items[:0] = map(message, remarks(current_turn(request)[0]))
    return [
        {"type": "response.created", "response": {"id": f"resp_{key}"}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {"id": f"resp_{key}", "usage": USAGE}},
    ]


def error_body(_status, message):
    return {"error": {"type": "mock_error", "message": message}}


def limit_reply(seconds):
    reset = int(time.time()) + seconds
    error = {
        "type": "usage_limit_reached",
        "message": "mock usage limit",
        "plan_type": "plus",
        "resets_at": reset,
        "resets_in_seconds": seconds,
    }
    windows = {
        "primary-used-percent": 100,
        "primary-window-minutes": 300,
        "primary-reset-at": reset,
        "secondary-used-percent": 42,
        "secondary-window-minutes": 10080,
        "secondary-reset-at": reset + 3 * 86400,
    }
    return {"error": error}, {f"x-codex-{key}": value for key, value in windows.items()}


def next_item(request):
    items, tools = request["input"], offered_tools(request)
    instructions = [text_of(i.get("content")) for i in items if i.get("role") == "developer"]
    prompt, results = current_turn(request)
    verb, argument = next_step("\n".join([*instructions, prompt]), results)
    if verb == "say":
        return message(argument)
    if verb == "shell":
        return shell(tools, argument)
    if verb == "read":
        return shell(tools, f"cat {shlex.quote(argument)}")
    if verb == "write":
        return write(tools, *file_to_write(argument))
    return named_call(tools, argument, searched=items[-1].get("type") == "tool_search_output")


def current_turn(request):
    """Return the last user prompt and the text of each tool result that follows it."""
    prompt, results = "", []
    for item in request.get("input", []):
        text = text_of(item.get("content"))
        is_subagent_task = item.get("type") == "agent_message" and "NEW_TASK" in text
        if is_subagent_task or (item.get("role") == "user" and not text.startswith(INJECTED)):
            prompt, results = text, []
        elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
            results.append(text_of(item["output"]))
    return prompt, results


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", part.get("encrypted_content", "")) for part in content)
    return content or ""


def offered_tools(request):
    """Map each callable tool's full name to the fields that address it in a call."""
    tools = {}
    for holder in [request, *request["input"]]:
        for tool in holder.get("tools") or []:
            name = tool.get("name", tool["type"])
            for inner in tool.get("tools", []):
                prefix = "" if name == "functions" else name + "__"
                tools[prefix + inner["name"]] = {"namespace": name, "name": inner["name"]}
            if "tools" not in tool:
                tools[name] = {"name": name}
    return tools


def function_call(address, arguments):
    return {"type": "function_call", **address, "arguments": json.dumps(arguments)}


def custom_call(address, source):
    return {"type": "custom_tool_call", **address, "input": source}


def message(text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content}


def write(tools, path, text):
    lines = "".join(f"+{line}\n" for line in text.split("\n")[:-1])
    patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
    if "exec" in tools:  # code mode: the model reaches tools through JavaScript
        return custom_call(tools["exec"], f"text(await tools.apply_patch({json.dumps(patch)}))")
    if "apply_patch" in tools:
        return custom_call(tools["apply_patch"], patch)
    return shell(tools, f"apply_patch <<'EOF'\n{patch}\nEOF")


def shell(tools, command):
    if "exec" in tools:
        source = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
        return custom_call(tools["exec"], source)
    if "exec_command" in tools:
        return function_call(tools["exec_command"], {"cmd": command})
    return function_call({"name": "shell"}, {"command": ["bash", "-lc", command]})


def named_call(tools, argument, searched):
    suffix, _, raw = argument.partition(" ")
    arguments = json.loads(raw or "{}")
    for name, address in tools.items():
        if name.endswith(suffix):
            return function_call(address, arguments)
    missing = f"no tool ends with {suffix}"
    if "exec" in tools:
        return custom_call(
            tools["exec"],
            f"const t = ALL_TOOLS.find(t => t.name.endsWith({json.dumps(suffix)}));\n"
            f"text(t ? await tools[t.name]({json.dumps(arguments)}) : {json.dumps(missing)})",
        )
    if "tool_search" in tools and not searched:
        return {"type": "tool_search_call", "execution": "client", "arguments": {"query": suffix}}
    return message(missing)
