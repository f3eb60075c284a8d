"""Enough of the Gemini API for Gemini CLI to complete a scripted turn."""

import json
import re
import time

from tests.e2e.mocks.script import file_to_write, next_step, remarks
from tests.e2e.mocks.server import ApiError

ROUTE = re.compile(r"/models/([^:/]+):(countTokens|generateContent|streamGenerateContent)")
USAGE = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}


def respond(path, request):
    route = ROUTE.search(path)
    if not route:
        raise ApiError(404, "unknown path")
    model, method = route.groups()
    if method == "countTokens":
        return {"totalTokens": 100}
    streaming = method == "streamGenerateContent"
    part = turn_reply(request) if streaming or request.get("tools") else side_reply(request)
    said = remarks(current_turn(request)[0]) if "functionCall" in part else []
    parts = [*({"text": text} for text in said), part]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
    reply = {"candidates": [candidate], "usageMetadata": USAGE, "modelVersion": model}
    return [reply] if streaming else reply


def error_body(status, message):
    return {"error": {"code": status, "message": message}}


def limit_reply(seconds):
    hours, minutes = divmod(seconds // 60, 60)
    delay = f"{hours}h" * (hours > 0) + f"{minutes}m" * (seconds >= 60) + f"{seconds % 60}s"
    reset = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": "QUOTA_EXHAUSTED",
            "domain": "cloudcode-pa.googleapis.com",
            "metadata": {"quotaResetDelay": delay, "quotaResetTimeStamp": reset},
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"},
    ]
    message = (
        f"You have exhausted your capacity on this model. Your quota will reset after {delay}."
    )
    error = {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}
    return {"error": error}, {}


def turn_reply(request):
    prompt, results = current_turn(request)
    tools = {
        declaration["name"]: declaration
        for tool in request.get("tools", [])
        for declaration in tool.get("functionDeclarations", [])
    }
    instructions = text_of(request.get("systemInstruction", {}))
    verb, argument = next_step(instructions + "\n" + prompt, results)
    if verb != "say":
        return tool_call(verb, argument, tools)
    if finish := tools.get("complete_task"):  # a subagent ends its work with this tool
        schema = finish.get("parametersJsonSchema") or finish["parameters"]
        return call("complete_task", example(schema, argument))
    return {"text": argument}


def side_reply(request):
    """Answer the CLI's own questions: model routing, session titles and the like."""
    config = request.get("generationConfig", {})
    if schema := config.get("responseJsonSchema") or config.get("responseSchema"):
        return {"text": json.dumps(example(schema))}
    opening = re.search(r"^User: (?!<)(.+)", current_turn(request)[0], re.MULTILINE)
    return {"text": "Summary: " + opening[1][:60] if opening else "OK"}


def current_turn(request):
    """Return the last user prompt and the text of each tool result that follows it."""
    prompt, results = "", []
    for content in request.get("contents", []):
        found = [p["functionResponse"] for p in content.get("parts", []) if "functionResponse" in p]
        if found:
            results += ["\n".join(map(str, result["response"].values())) for result in found]
        elif content.get("role") == "user":
            prompt, results = text_of(content), []
    return prompt, results


def text_of(content):
    return "\n".join(part["text"] for part in content.get("parts", []) if "text" in part)


def call(name, arguments):
    return {"functionCall": {"name": name, "args": arguments}}


def tool_call(verb, argument, tools):
    if verb == "write":
        path, text = file_to_write(argument)
        return call("write_file", {"file_path": path, "content": text})
    if verb == "shell":
        return call("run_shell_command", {"command": argument})
    if verb == "read":
        return call("read_file", {"file_path": argument})
    suffix, _, raw = argument.partition(" ")
    name = next((tool for tool in tools if tool.endswith(suffix)), suffix)
    return call(name, json.loads(raw or "{}"))


def example(schema, text="mock"):
    """Return a small value that fits a JSON schema, with text in every string."""
    kind = schema.get("type", "").lower()
    if "enum" in schema:
        return schema["enum"][0]
    if kind == "object":
        return {key: example(value, text) for key, value in schema.get("properties", {}).items()}
    return {"integer": 1, "number": 0, "boolean": False, "array": []}.get(kind, text)
