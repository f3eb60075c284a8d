"""Writes a synthetic conversation as each agent would."""

import hashlib
import itertools
import json
import re
import time
from pathlib import Path
from typing import Any

from tests.bench.conversations import Record, Session, Source, Step, encode, iso


def claude_session(home: Path, session: Session) -> tuple[Path, str]:
    source = session.source
    parent: str | None = None

    def add(kind: str, at: float, message: Record, **extra: Any) -> None:
        nonlocal parent
        uuid = source.uuid()
        session.add(
            {
                "parentUuid": parent,
                "isSidechain": False,
                "type": kind,
                "message": message,
                "uuid": uuid,
                "timestamp": iso(at),
                **extra,
                "userType": "external",
                "entrypoint": "cli",
                "cwd": session.cwd,
                "sessionId": session.id,
                "version": "2.1.0",
                "gitBranch": "main",
            }
        )
        parent = uuid

    def assistant(at: float, block: Record, stop_reason: str) -> None:
        message = {
            "id": f"msg_{source.hex(24)}",
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": [block],
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": {"input_tokens": 12, "cache_read_input_tokens": 18_000, "output_tokens": 240},
        }
        add("assistant", at, message, requestId=f"req_{source.hex(24)}")

    prompt = ""
    for step in session.steps():
        if step.kind == "user":
            prompt = step.text.replace(session.needle, "")
            add("user", step.at, {"role": "user", "content": step.text})
            continue
        if step.kind == "assistant":
            assistant(step.at, {"type": "text", "text": step.text}, "end_turn")
            continue
        call = f"toolu_{source.hex(24)}"
        detail: Record
        if step.kind == "write":
            name, arguments = "Write", {"file_path": step.target, "content": step.text}
            output = f"File created successfully at: {step.target}"
            detail = {"type": "create", "filePath": step.target, "content": step.text}
            if source.rng.random() < 0.6:
                old = source.code(120)
                name = "Edit"
                arguments = {"file_path": step.target, "old_string": old, "new_string": step.text}
                output = f"The file {step.target} has been updated successfully."
                detail = {"filePath": step.target, "oldString": old, "newString": step.text}
        else:
            name, arguments, output = "Bash", {"command": step.target}, step.text
            detail = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
        use = {"type": "tool_use", "id": call, "name": name, "input": arguments}
        assistant(step.at, use, "tool_use")
        result = {"tool_use_id": call, "type": "tool_result", "content": output}
        add("user", step.at + 1, {"role": "user", "content": [result]}, toolUseResult=detail)
    if source.rng.random() < 0.5:
        session.add({"type": "last-prompt", "lastPrompt": prompt[:200], "sessionId": session.id})
    if source.rng.random() < 0.2:
        at = iso(session.updated + 600)
        session.add(
            {
                "type": "queue-operation",
                "operation": "dequeue",
                "timestamp": at,
                "sessionId": session.id,
            }
        )
    folder = re.sub(r"[^A-Za-z0-9]", "-", session.cwd)
    return home / ".claude/projects" / folder / f"{session.id}.jsonl", session.jsonl()


def codex_session(home: Path, session: Session) -> tuple[Path, str]:
    source = session.source

    def add(at: float, kind: str, /, **payload: Any) -> None:
        session.add({"timestamp": iso(at), "type": kind, "payload": payload})

    def message(at: float, role: str, text: str) -> None:
        part = {"type": "input_text" if role == "user" else "output_text", "text": text}
        add(at, "response_item", type="message", role=role, content=[part])

    add(
        session.start,
        "session_meta",
        id=session.id,
        timestamp=iso(session.start),
        cwd=session.cwd,
        originator="codex_cli_rs",
        cli_version="0.120.0",
        source="cli",
        model_provider="openai",
        base_instructions={"text": source.instructions},
    )
    context = f"<environment_context>\n  <cwd>{session.cwd}</cwd>\n</environment_context>"
    message(session.start, "user", context)
    turn, calls = "", 0
    for step in session.steps():
        at, call = step.at, f"call_{source.hex(24)}"
        if step.kind == "user":
            turn = source.uuid()
            add(at, "event_msg", type="task_started", turn_id=turn)
            add(at, "turn_context", turn_id=turn, cwd=session.cwd, model="gpt-5-codex")
            message(at, "user", step.text)
            add(at, "event_msg", type="user_message", message=step.text, images=[])
        elif step.kind == "assistant":
            add(at, "event_msg", type="agent_message", message=step.text)
            message(at, "assistant", step.text)
            usage = {"input_tokens": 18_000, "cached_input_tokens": 9_000, "output_tokens": 240}
            calls += 1
            total = {name: calls * tokens for name, tokens in usage.items()}
            info = {"total_token_usage": total, "last_token_usage": usage}
            add(at + 1, "event_msg", type="token_count", info=info)
            add(at + 2, "event_msg", type="task_complete", turn_id=turn)
        elif step.kind == "write":
            name = step.target[len(session.cwd) + 1 :]
            body = step.text.replace("\n", "\n+")
            patch = f"*** Begin Patch\n*** Add File: {name}\n+{body}\n*** End Patch\n"
            output = f"Success. Updated the following files:\nA {name}\n"
            kind = "custom_tool_call"
            add(at, "response_item", type=kind, call_id=call, name="apply_patch", input=patch)
            add(at + 1, "response_item", type=f"{kind}_output", call_id=call, output=output)
        else:
            kind, command = "function_call", encode({"cmd": step.target})
            output = f"Process exited with code 0\nOutput:\n{step.text}"
            add(
                at, "response_item", type=kind, name="exec_command", arguments=command, call_id=call
            )
            add(at + 1, "response_item", type=f"{kind}_output", call_id=call, output=output)
    stem = time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", time.gmtime(session.start))
    return home / ".codex/sessions" / f"{stem}-{session.id}.jsonl", session.jsonl()


def gemini_message(source: Source, step: Step, *, legacy: bool) -> Record:
    message: Record = {"id": source.uuid(), "timestamp": iso(step.at)}
    if step.kind == "user":
        return {
            **message,
            "type": "user",
            "content": step.text if legacy else [{"text": step.text}],
        }
    message.update(
        type="gemini",
        content=step.text if step.kind == "assistant" else "",
        thoughts=[],
        tokens={
            "input": 9_000,
            "output": 240,
            "cached": 0,
            "thoughts": 0,
            "tool": 0,
            "total": 9_240,
        },
        model="gemini-2.5-pro",
    )
    if step.kind == "assistant":
        return message
    if step.kind == "write":
        name, arguments = "write_file", {"file_path": step.target, "content": step.text}
        output = f"Successfully created and wrote to new file: {step.target}."
    else:
        name, arguments, output = "run_shell_command", {"command": step.target}, step.text
    call = f"{name}-{source.hex(13)}"
    response = {"functionResponse": {"id": call, "name": name, "response": {"output": output}}}
    message["toolCalls"] = [
        {
            "id": call,
            "name": name,
            "args": arguments,
            "result": [response],
            "status": "success",
            "timestamp": iso(step.at + 1),
        }
    ]
    return message


def gemini_session(home: Path, session: Session, slugs: dict[str, str]) -> tuple[Path, str]:
    """Build a Gemini session in either layout, registering the project in `slugs` if needed."""
    source = session.source
    digest = hashlib.sha256(session.cwd.encode()).hexdigest()
    started = iso(session.start)
    header = {
        "sessionId": session.id,
        "projectHash": digest,
        "startTime": started,
        "lastUpdated": started,
    }
    stem = f"chats/session-{started[:16].replace(':', '-')}-{session.id[:8]}"
    if source.rng.random() < 0.5:
        messages = []
        for step in session.steps():
            messages.append(gemini_message(source, step, legacy=True))
            session.size += len(step.text) + 800
        document = {**header, "lastUpdated": iso(session.updated), "messages": messages}
        text = json.dumps(document, indent=2, ensure_ascii=False)
        return home / ".gemini/tmp" / digest / f"{stem}.json", text
    session.add({**header, "kind": "main"})
    for step in session.steps():
        message = gemini_message(source, step, legacy=False)
        if "toolCalls" in message:  # recorded once without its calls, then again under the same id
            session.add({key: value for key, value in message.items() if key != "toolCalls"})
        session.add(message)
        session.add({"$set": {"lastUpdated": iso(step.at)}})
    if source.rng.random() < 0.2:
        session.add({"$set": {"lastUpdated": iso(session.updated + 600)}})
    if session.cwd not in slugs:
        base = re.sub(r"[^a-z0-9]+", "-", Path(session.cwd).name.lower()).strip("-")
        candidates = (f"{base}-{n}" if n else base for n in itertools.count())
        slugs[session.cwd] = next(slug for slug in candidates if slug not in slugs.values())
    return home / ".gemini/tmp" / slugs[session.cwd] / f"{stem}.jsonl", session.jsonl()
