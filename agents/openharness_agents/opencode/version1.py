"""Puts what version 1 writes into the form that version 2 gives it, so that it is read once."""

import re

from openharness_agents.parsing.records import Record

DECLINED = "The user declined this tool call"
DISMISSED = "The user dismissed this question"
DENIED = "Permission denied"
REJECTED = re.compile(
    r"The user rejected permission to use this specific tool call"
    r"(\.| with the following feedback: )"
)

_LIMIT_IN_BODY = re.compile(r"UsageLimitError|usage_limit_reached|insufficient_quota")
_ERROR_TYPES = {"MessageAbortedError": "aborted", "ProviderAuthError": "provider.auth"}


def upgraded(record: Record) -> tuple[str, Record]:
    """The message's type, and the message."""
    match record["message"]["role"]:
        case "user":
            return _from_user(record["at"], record["parts"])
        case "assistant":
            return _from_model(record["message"], record["parts"])
    raise ValueError("the role is not known")


def error_of(error: Record) -> Record:
    details = error.get("data") or {}
    is_limit = _LIMIT_IN_BODY.search(details.get("responseBody") or "")
    wait = str((details.get("responseHeaders") or {}).get("retry-after"))
    return {
        "type": "provider.quota" if is_limit else _ERROR_TYPES.get(error["name"], "unknown"),
        "message": details.get("message") or error["name"],
        "status": details.get("statusCode"),
        "retryAfterMs": int(wait) * 1000 if re.fullmatch("[0-9]{1,9}", wait) else None,
    }


def _from_user(at: int, parts: list[Record]) -> tuple[str, Record]:
    typed: list[str] = []
    added: list[str] = []
    for part in parts:
        if part["type"] == "text":
            is_added = part.get("synthetic") or part.get("ignored")
            (added if is_added else typed).append(part["text"])
        elif part["type"] == "subtask":  # This command goes straight to a subagent.
            typed.append(part["prompt"])
    kind, texts = ("user", typed) if any(typed) else ("synthetic", added)
    return kind, {"time": {"created": at}, "text": "\n\n".join(texts), "texts": texts}


def _from_model(message: Record, parts: list[Record]) -> tuple[str, Record]:
    content, steps = [], []
    for part in parts:
        if (kind := part["type"]) == "step-finish":
            steps.append(part.get("tokens"))
        elif kind in ("text", "tool"):
            content.append(_call(part) if kind == "tool" else part)
    model = {"id": message.get("modelID"), "providerID": message.get("providerID")}
    error = message.get("error") and error_of(message["error"])
    upgraded = {**message, "model": model, "error": error, "content": content, "steps": steps}
    if message.get("summary") is not True:
        return "assistant", upgraded
    texts = [part["text"] for part in content if part["type"] == "text"]
    return "compaction", upgraded | {"summary": "\n\n".join(texts), "texts": texts}


def _call(part: Record) -> Record:
    state = part["state"]
    times = state.get("time") or {}
    if state["status"] == "error":
        state = {**state, "error": _call_error(state["error"]) | {"stored": state["error"]}}
    elif "output" in state:
        state = {**state, "content": state["output"]}
    return {
        "type": "tool",
        "id": part["callID"],
        "name": part["tool"],
        "state": state,
        "time": {"created": times.get("start"), "completed": times.get("end")},
    }


def _call_error(text: str) -> Record:
    if (rejected := REJECTED.match(text)) and (reason := text[rejected.end() :]):
        return {"type": "permission.rejected", "message": reason}
    if rejected:
        return {"type": "aborted", "message": DECLINED}
    if text.startswith("The user has specified a rule"):
        return {"type": "permission.rejected", "message": DENIED}
    is_stopped = text in (DISMISSED, "Tool execution aborted")
    return {"type": "aborted" if is_stopped else "tool.execution", "message": text}
