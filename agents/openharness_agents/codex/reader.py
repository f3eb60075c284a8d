"""What a Codex rollout says."""

import re

from openharness_agents.contract.reader import (
    LONGEST_NAME,
    LONGEST_PATH,
    MOST_PENDING_EDITS,
    Reader,
    absolute_or_none,
    parse_time,
)
from openharness_agents.sources.records import Record, Span, clean, parse_object

INJECTED = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<skill>"),
    *("<turn_aborted>", "<subagent_notification>", "<user_shell_command>"),
)
BOOKKEEPING = ("ghost_snapshot", "additional_tools")
CALLS = ("function_call", "custom_tool_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
PATCH_OPENING = "*** Begin Patch"
PATCH_APPLIED = "Success. Updated the following files"

_PATCHED_FILE = re.compile(r"\n\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n]+)")


class CodexReader(Reader):
    def __init__(self, path: str, keep_turns: bool = False) -> None:
        super().__init__(path, keep_turns)
        self.archived = "archived_sessions" in path.split("/")[-5:]
        self.preference = 2 * (not self.archived) + (not path.endswith(".zst"))
        self._turn_cwd: str | None = None
        self._awaiting_output: dict[str, tuple[list[str], Span, str | None]] = {}

    def feed(self, record: Record, span: Span) -> None:
        kind, payload = record["type"], record["payload"]
        if kind == "response_item":
            if not is_injected(payload):
                self.saw_message(record.get("timestamp"))
                self._item(payload, span)
        elif kind == "event_msg":
            self._event(payload, span)
        elif kind == "turn_context":
            self.model = payload.get("model") or self.model
            self._turn_cwd = absolute_or_none(payload.get("cwd")) or self._turn_cwd
            self.cwd = self.cwd or self._turn_cwd
        elif kind == "compacted":
            self.last_compaction = span
        elif kind == "session_meta":
            self._header(record, payload)

    def finish(self) -> None:
        if not self.session_id:  # a damaged header: the file's name ends with the id
            self.session_id = self.path.rpartition("/")[2].partition(".")[0][-36:]

    def _header(self, record: Record, header: Record) -> None:
        if self.session_id:
            self.history_id = None  # the parent's header: its history was copied in
            return
        self.session_id = clean(header["id"], LONGEST_NAME)
        self.recognised = True
        self.cwd = self._turn_cwd = absolute_or_none(header.get("cwd"))
        self.started = parse_time(header.get("timestamp") or record.get("timestamp"))
        self.git_branch = _below(header, "git", "branch")
        source = header.get("source")
        parent = _below(header, "parent_thread_id") or _below(
            header, "source", "subagent", "thread_spawn", "parent_thread_id"
        )
        # A front end of one's own is an object too: {"custom": "name"}.
        self.subagent = bool(parent) or (isinstance(source, dict) and "custom" not in source)
        if self.subagent:
            owner = _below(header, "session_id")
            self.parent_id = parent or (owner if owner != self.session_id else None)
        else:
            base = _below(header, "history_base", "thread_id")
            self.history_id = base or _below(header, "forked_from_id")

    def _item(self, item: Record, span: Span) -> None:
        self.recognised = True
        kind = item["type"]
        if kind in OUTPUTS:
            patch = self._awaiting_output.pop(item.get("call_id", ""), None)
            if patch and PATCH_APPLIED in str(item["output"]):
                for path in patch[0]:
                    self.saw_edit(path, patch[1], patch[2])
        elif kind == "agent_message" or item.get("role") == "user":
            if self.subagent or kind == "message":
                self.saw_prompt(span, self.updated)
        else:
            self.has_reply = True
            if kind == "message":
                self.last_answer = span
            elif kind in CALLS:
                self._call(item, span)

    def _call(self, call: Record, span: Span) -> None:
        """Older versions record an edit only as the text of a patch, perhaps in a command."""
        text, directory = call.get("input") or call["arguments"], self._turn_cwd
        if PATCH_OPENING not in text:
            return
        if call["type"] == "function_call":
            arguments = parse_object(text.encode(errors="replace")) or {}
            directory = absolute_or_none(arguments.get("workdir")) or directory
            values = (v if isinstance(v, list) else [v] for v in arguments.values())
            text = "\n".join(str(word) for words in values for word in words)
        paths = [path.strip()[:LONGEST_PATH] for path in _PATCHED_FILE.findall(text)]
        self._awaiting_output[call["call_id"]] = (paths, span, directory)
        if len(self._awaiting_output) > MOST_PENDING_EDITS:
            del self._awaiting_output[next(iter(self._awaiting_output))]

    def _event(self, event: Record, span: Span) -> None:
        kind = event["type"]
        if kind == "item_completed" and event["item"]["type"] == "FileChange":
            change = event["item"]
            applied = change.get("status", "completed") == "completed"
        elif kind == "patch_apply_end":
            change, applied = event, event["success"]
        else:
            return
        for path, detail in change["changes"].items() if applied else ():
            self.saw_edit(path, span, self._turn_cwd)
            self.saw_edit(detail.get("move_path"), span, self._turn_cwd)


def is_injected(item: Record) -> bool:
    role = item.get("role")
    if role is None:
        return item["type"] in BOOKKEEPING
    if role != "user":
        return bool(role != "assistant")
    passthrough = item.get("internal_chat_message_metadata_passthrough") or {}
    kinds = [kind for kind in passthrough.get("content_item_kinds") or () if kind != "unknown"]
    if kinds:
        return not any(kind.startswith("user.") for kind in kinds)
    return not typed_text(item) and all("text" in part for part in item["content"])


def typed_text(item: Record) -> str | None:
    for part in item["content"]:
        text: str = part.get("text", "")
        if text.strip() and not text.lstrip().startswith(INJECTED):
            return text
    return None


def _below(value: object, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return clean(value, LONGEST_NAME)
