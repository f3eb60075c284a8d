"""What a Codex rollout says."""

import re
import shlex
from collections.abc import Collection
from typing import Any

from openharness_agents.contract.entry import Encoded, EntryKind, Step
from openharness_agents.contract.reader import (
    LONGEST_NAME,
    Reader,
    absolute_or_none,
    count,
    edited_paths,
    epoch_or_none,
    may_commit,
    parse_time,
)
from openharness_agents.contract.summary import Origin
from openharness_agents.remotes import plain_remote
from openharness_agents.sources.records import Record, clean, parse_object

INJECTED = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<skill>"),
    *("<turn_aborted>", "<subagent_notification>", "<user_shell_command>"),
)
EDITOR_CONTEXT = ("# Context from my IDE setup:", "# Files mentioned by the user:")
EDITOR_REQUEST = "## My request for Codex:"
BOOKKEEPING = ("ghost_snapshot", "additional_tools")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell_call")
SCRIPT_TOOL = "exec"
"""Its input is JavaScript that calls the other tools."""
QUESTION_TOOL = "request_user_input"
LIMITS = ("usage_limit_exceeded", "rate_limit_exceeded")
PATCH_OPENING = "*** Begin Patch"
PATCH_APPLIED = "Success. Updated the following files"

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_PATCHED_FILE = re.compile(r"\n\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n]+)")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
_STRING = r'"(?>[^"\\]++|\\.)*+"'
_SCRIPT_FIELD = re.compile(rf'\b(cmd|step|status)"?\s{{0,9}}:\s{{0,9}}({_STRING})')
_SCRIPT_PATCH = re.compile(rf"apply_patch\(\s{{0,9}}({_STRING})")


class CodexReader(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        self.archived = "archived_sessions" in path.split("/")[-5:]
        self.preference = 2 * (not self.archived) + (not path.endswith(".zst"))
        self._turn_cwd: str | None = None
        self._revision: tuple[str | None, str | None] = (None, None)
        self._marks_turns = False
        self._limit_ends: float | None = None
        self._turn_starts: list[int] = []
        self._script_id = ""
        self._records_usage = False
        self._total, self._resets = (0, 0), 0
        self._ancestor: str | None = path
        """Sessions that share it may repeat each other's totals. Others only happen to agree."""

    def read(self, record: Record) -> None:
        kind, payload = record["type"], record["payload"]
        if kind == "response_item":
            if not _is_injected(payload):
                self.saw_message(parse_time(record.get("timestamp")))
                self._item(payload)
            return
        if self.keep or kind == "token_usage_record":
            self.time = parse_time(record.get("timestamp"))
        if kind == "event_msg":
            self._event(payload, record.get("timestamp"))
        elif kind == "turn_context":
            self.model = payload.get("model") or self.model
            self._turn_cwd = absolute_or_none(payload.get("cwd")) or self._turn_cwd
            self.cwd = self.cwd or self._turn_cwd
        elif kind == "token_usage_record" and self.wants_usage:
            self._records_usage = True
            model = payload.get("model") or self.model
            self._usage(payload["response_id"], model, payload["usage"])
        elif kind == "compacted":  # a summary that the server made is encrypted
            self.add("compaction", payload.get("message") or "", values=payload.get("message"))
        elif kind == "session_meta":
            self._header(record, payload)

    def origin(self) -> Origin:
        head, remote = self._revision
        return Origin(self.cwd, head=head, remote=remote)

    def finish(self) -> None:
        if not self.session_id:  # a damaged header: the file's name ends with the id
            self.session_id = self.path.rpartition("/")[2].partition(".")[0][-36:]

    def _header(self, record: Record, header: Record) -> None:
        parent = _below(header, "parent_thread_id") or _below(
            header, "source", "subagent", "thread_spawn", "parent_thread_id"
        )
        self._ancestor = _below(header, "forked_from_id") or parent or _below(header, "id")
        if self.session_id:
            if header["id"] != self.session_id:  # the parent's header: its history was copied in
                self.history_id = None
            return
        self.session_id = clean(header["id"], LONGEST_NAME)
        self.recognised = True
        self.cwd = self._turn_cwd = absolute_or_none(header.get("cwd"))
        self.started = parse_time(header.get("timestamp") or record.get("timestamp"))
        self.saw_branch(_below(header, "git", "branch"))
        commit = _below(header, "git", "commit_hash")
        if commit and _COMMIT.fullmatch(commit):
            self._revision = (commit, plain_remote(_below(header, "git", "repository_url") or ""))
        source = header.get("source")
        # A front end of one's own is an object too: {"custom": "name"}.
        self.subagent = bool(parent) or (isinstance(source, dict) and "custom" not in source)
        if self.subagent:
            owner = _below(header, "session_id")
            self.parent_id = parent or (owner if owner != self.session_id else None)
        else:
            base = _below(header, "history_base", "thread_id")
            self.history_id = base or _below(header, "forked_from_id")
            self.saw_predecessor("fork", _below(header, "forked_from_id"))

    def _item(self, item: Record) -> None:
        self.recognised = True
        kind = item["type"]
        if kind in OUTPUTS:
            if self.keep or self.open_calls or self.state == "waiting":
                self._output(item.get("call_id", ""), _texts(item["output"]))
        elif kind == "agent_message" or item.get("role") == "user":
            texts = _texts(item.get("content")) if self.keep or not self.first_prompt else []
            if not (self.subagent or kind == "message"):
                self.add("notice", "", values=texts)
                return
            if self.keep:
                self._turn_starts.append(self.entries_made)
            self.saw_prompt(_typed(texts) or "[picture]", texts)
        elif kind == "message":
            texts = _texts(item["content"]) if self.keep else []
            self.saw_answer("\n".join(texts), texts)
            if not self._marks_turns:  # a later record shows if the turn went on
                self.saw_end()
        elif kind.endswith("_call"):
            self._call(item)
        else:
            self.has_reply = True

    def _call(self, call: Record) -> None:
        tool, call_id = call.get("name") or call["type"], call.get("call_id", "")
        source = call.get("input") or call.get("arguments") or ""
        matters = self.keep or PATCH_OPENING in source or tool == QUESTION_TOOL
        if not (matters or (tool != SCRIPT_TOOL and may_commit(str(source or call.get("action"))))):
            self.has_reply, self.state = True, "working"
        elif tool == SCRIPT_TOOL:
            self._script(call_id, source)
        elif call["type"] == "custom_tool_call":
            paths = edited_paths(self._turn_cwd, *_patched_files(source))
            self.saw_call(call_id, tool, source, paths=paths, diff=source if paths else "")
        elif isinstance(source, str) and "action" not in call:
            self._function(call_id, tool, _parsed(source), Encoded(source))
        else:
            given: Any = call.get("action") or source
            arguments = {key: value for key, value in given.items() if key != "type"}
            self._function(call_id, tool, arguments, arguments)

    def _function(self, call_id: str, tool: str, arguments: Record, values: object) -> None:
        """Older versions record an edit only as the text of a patch, perhaps in a command."""
        lists = (value if isinstance(value, list) else [value] for value in arguments.values())
        words = [word for words in lists for word in words if isinstance(word, str)]
        patch = next((word for word in words if PATCH_OPENING in word), "")
        directory = absolute_or_none(arguments.get("workdir")) or self._turn_cwd
        if paths := edited_paths(directory, *_patched_files(patch)):
            self.saw_call(call_id, "apply_patch", values, paths=paths, diff=patch)
        elif tool in SHELL_TOOLS:
            command = _command(arguments.get("cmd") or arguments.get("command") or "")
            self.saw_call(call_id, tool, values, command=command)
        elif tool == QUESTION_TOOL:
            asked = " ".join(one["question"] for one in arguments["questions"])
            self.saw_call(call_id, tool, values, question=asked)
        else:
            self.saw_call(call_id, tool, values, subject=words[0] if words else " ")
            if tool == "update_plan":
                self.saw_plan(Step(step["step"], step["status"]) for step in arguments["plan"])

    def _script(self, call_id: str, source: str) -> None:
        """Events tell what a script really ran and edited. Its text only shows what it is for."""
        fields: dict[str, list[str]] = {"cmd": [], "step": [], "status": []}
        for name, literal in _SCRIPT_FIELD.findall(source):
            fields[name].append(_unquoted(literal))
        patch = "\n".join(map(_unquoted, _SCRIPT_PATCH.findall(source)))
        subject = "; ".join([*fields["cmd"], *(f"edit {name}" for name in _patched_files(patch))])
        self._script_id = call_id
        self.saw_call(call_id, SCRIPT_TOOL, Encoded(source), subject=subject, diff=patch)
        if "update_plan" in source and fields["step"]:
            self.saw_plan(map(Step, fields["step"], fields["status"]))

    def _output(self, call_id: str, texts: list[str]) -> None:
        outputs, exit_code = [], None
        for text in texts:
            # Some versions wrap a command's output in JSON, with its exit code.
            if wrapped := _parsed(text) if _is_wrapped(text) else None:
                exit_code = wrapped.get("metadata", wrapped).get("exit_code")
                text = str(wrapped.get("output", ""))
            elif stated := _EXIT_CODE.search(text, 0, 200):
                exit_code = int(stated[1])
                text = text.partition("\nOutput:\n")[2]
            outputs.append(text)
        output, call = "\n".join(outputs), self.open_calls.get(call_id)
        if call and call.paths:
            failed = PATCH_APPLIED not in output
        else:
            failed = bool(exit_code) or output.startswith(("Script failed", "aborted"))
        values = [Encoded(text) if _is_wrapped(text) else text for text in texts]
        self.saw_result(call_id, output, values, failed, exit_code)

    def _event(self, event: Record, timestamp: object) -> None:
        kind = event["type"]
        if kind == "item_completed":
            item = event["item"]
            if item["type"] == "FileChange" and item.get("status", "completed") == "completed":
                self._changes(item["changes"], timestamp)
            elif item["type"] == "CommandExecution":
                self._execution(item["id"], item, timestamp)
        elif kind == "token_count":
            self._token_count(event, timestamp)
        elif kind == "task_started":
            self._marks_turns, self.state = True, "working"
        elif kind == "task_complete" and (error := event.get("error")):
            cause = str(error.get("codex_error_info"))
            is_limit = cause in LIMITS or "'http_status_code': 429" in cause
            self.saw_error(error.get("message") or "", is_limit, self._limit_ends)
        elif kind == "task_complete":
            self.saw_end()
        elif kind == "turn_aborted":
            self.saw_end("interrupted")
        elif kind == "patch_apply_end" and event["success"]:
            self._changes(event["changes"], timestamp)
        elif kind == "exec_command_end":
            self._execution(event["call_id"], event, timestamp)
        elif kind == "thread_rolled_back" and (turns := event["num_turns"]) > 0:
            self.saw_rewind(self._turn_starts[-turns:][0])
            del self._turn_starts[-turns:]

    def _changes(self, changes: Record, timestamp: object) -> None:
        self.time = parse_time(timestamp)
        for name, detail in changes.items():
            for path in edited_paths(self._turn_cwd, name, detail.get("move_path")):
                self.saw_edit(path, self.span)

    def _execution(self, call_id: str, run: Record, timestamp: object) -> None:
        """Its output is not searched here, because the call's own result repeats it."""
        if not (self.keep or may_commit(str(run["command"]))):
            return
        self.time = parse_time(timestamp)
        if call_id not in self.open_calls:
            call_id = self._script_id or call_id
        code, output = run.get("exit_code"), run.get("aggregated_output") or ""
        self.saw_result(call_id, output, None, code != 0, code, _command(run["command"]))

    def _token_count(self, event: Record, timestamp: object) -> None:
        if limits := event.get("rate_limits"):
            self._limit_ends = None
            for window in (limits.get("primary"), limits.get("secondary")):
                if window and window["used_percent"] >= 100:
                    ends = epoch_or_none(window.get("resets_at"))
                    self._limit_ends = max(ends or 0, self._limit_ends or 0)
        if self.wants_usage and not self._records_usage:
            # Older versions name no call, and send the same total again. A fork repeats them all.
            tokens = event["info"]["total_token_usage"]
            total = (count(tokens["input_tokens"]), count(tokens["output_tokens"]))
            if total != self._total:
                self._resets += total < self._total
                self._total, last = total, event["info"]["last_token_usage"]
                self.time = parse_time(timestamp)
                self._usage(f"{self._ancestor} {self._resets} {total}", self.model, last)

    def _usage(self, call_id: str, model: str | None, tokens: Record) -> None:
        self.saw_usage(
            call_id,
            model,
            tokens.get("input_tokens"),
            tokens.get("output_tokens"),
            tokens.get("cached_input_tokens", 0),
            tokens.get("cache_write_input_tokens", 0),
            given_includes_cache=True,
        )


def _is_injected(item: Record) -> bool:
    role = item.get("role")
    if role is None:
        return item["type"] in BOOKKEEPING
    if role != "user":
        return bool(role != "assistant")
    passthrough = item.get("internal_chat_message_metadata_passthrough") or {}
    kinds = [kind for kind in passthrough.get("content_item_kinds") or () if kind != "unknown"]
    if kinds:
        return not any(kind.startswith("user.") for kind in kinds)
    return all("text" in part and not _is_typed(part["text"]) for part in item["content"])


def _is_typed(text: str) -> bool:
    bare = text.lstrip()
    return bool(bare) and not bare.startswith(INJECTED)


def _typed(texts: list[str]) -> str:
    text = "\n\n".join(filter(_is_typed, texts)).strip()
    if text.startswith(EDITOR_CONTEXT):
        return text.rpartition(EDITOR_REQUEST)[2].strip()
    return text


def _texts(body: Any) -> list[str]:
    if isinstance(body, list):
        return [part["text"] for part in body if isinstance(part.get("text"), str)]
    return [body] if isinstance(body, str) else []


def _is_wrapped(text: str) -> bool:
    return text.startswith('{"') and '"output":' in text[:400]


def _parsed(text: str) -> Record:
    return parse_object(text.encode(errors="replace")) or {}


def _unquoted(literal: str) -> str:
    return str(_parsed(f'{{"text": {literal}}}').get("text", literal[1:-1]))


def _patched_files(patch: str) -> list[str]:
    return [name.strip() for name in _PATCHED_FILE.findall(patch)]


def _command(words: str | list[str]) -> str:
    if isinstance(words, str):
        return words
    return str(words[2]) if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _below(value: object, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return clean(value, LONGEST_NAME)
