"""Reads the arguments and the output of a Codex tool, in each form that versions gave them."""

import re
import shlex
from typing import Any, NamedTuple

from openharness_agents.contract.reading.entry import Encoded, Outcome
from openharness_agents.parsing.records import Record, parse_object

PATCH_APPLIED = "Success. Updated the following files"
HEADER_CHARACTERS = 200

_STATUS = re.compile(
    r"^(?:(?:Exit code:|Process exited with code) (-?\d{1,9})"
    r"|Process running with session ID (\d{1,20})|Script running with (cell ID \w{1,40}))$",
    re.MULTILINE,
)
_REFUSAL = re.compile(
    r"(?:Script failed\n.{0,200}?)?(?:(?:exec command|patch) rejected"
    r"|(?:Command|Tool call) blocked by PreToolUse hook)"
    r"|exec_command failed.{0,400}?rejected by user",
    re.DOTALL,
)
_STOP = re.compile(r"(?:Wall time: [^\n]*\n)?aborted|Script terminated")
_NOT_RUN = re.compile(
    r"exec_command failed|failed (?:in sandbox|to parse function)|execution error"
)
_STRING = r'"(?>[^"\\]++|\\.)*+"'
_SCRIPT_FIELD = re.compile(rf'\b(cmd|step|status|question|chars)"?\s{{0,9}}:\s{{0,9}}({_STRING})')
_SCRIPT_PATCH = re.compile(rf"apply_patch\(\s{{0,9}}({_STRING})")
_SCRIPT_PROCESS = re.compile(r'\bsession_id"?\s{0,9}:\s{0,9}(\d{1,20})')


class Output(NamedTuple):
    text: str
    values: list[str]
    """The texts that search looks through."""
    outcome: Outcome
    exit_code: int | None
    handle: str | None
    """What a later call names in order to poll the process or the script that still runs."""


class Script(NamedTuple):
    fields: dict[str, list[str]]
    """The strings that it passes, by the argument's name."""
    patch: str
    polled: str | None


def output_of(texts: list[str]) -> Output:
    outputs, exit_code, handle = [], None, None
    for text in texts:
        # Some versions wrap a command's output in JSON, with its exit code.
        if wrapped := parsed(text) if _is_wrapped(text) else None:
            exit_code = wrapped.get("metadata", wrapped).get("exit_code")
            if exit_code is None and "session_id" in wrapped:
                handle = str(wrapped["session_id"])
            text = str(wrapped.get("output", ""))
        elif stated := _STATUS.search(text[:HEADER_CHARACTERS].partition("\nOutput:")[0]):
            exit_code, handle = int(stated[1]) if stated[1] else None, stated[2] or stated[3]
            text = text.partition("\nOutput:\n")[2]
        outputs.append(text)
    text = "\n".join(outputs)
    values = [Encoded(one) if _is_wrapped(one) else one for one in texts]
    return Output(
        text, values, "running" if handle else _outcome(text, exit_code), exit_code, handle
    )


def _outcome(text: str, exit_code: int | None) -> Outcome:
    if exit_code is None:
        if _REFUSAL.match(text):
            return "refused"
        if _STOP.match(text):
            return "stopped"
        if _NOT_RUN.match(text):
            return "failed"
    return "failed" if exit_code or text.startswith("Script failed") else "ok"


def script_of(source: str) -> Script:
    fields: dict[str, list[str]] = {}
    for name, literal in _SCRIPT_FIELD.findall(source):
        fields.setdefault(name, []).append(_unquoted(literal))
    patch = "\n".join(map(_unquoted, _SCRIPT_PATCH.findall(source)))
    process = _SCRIPT_PROCESS.search(source) if "write_stdin" in source else None
    return Script(fields, patch, process[1] if process else None)


def texts_in(body: Any) -> list[str]:
    if isinstance(body, list):
        return [part["text"] for part in body if isinstance(part.get("text"), str)]
    return [body] if isinstance(body, str) else []


def parsed(text: str) -> Record:
    return parse_object(text.encode(errors="replace")) or {}


def command_of(words: str | list[str]) -> str:
    if isinstance(words, str):
        return words
    return str(words[2]) if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _is_wrapped(text: str) -> bool:
    return text.startswith('{"') and '"output":' in text[:400]


def _unquoted(literal: str) -> str:
    return str(parsed(f'{{"text": {literal}}}').get("text", literal[1:-1]))
