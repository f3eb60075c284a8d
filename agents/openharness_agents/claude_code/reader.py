"""What a Claude Code transcript says."""

import functools
import re

from openharness_agents.contract.reader import (
    LONGEST_NAME,
    LONGEST_PATH,
    LONGEST_TITLE,
    MOST_PENDING_EDITS,
    Origin,
    Reader,
    absolute_or_none,
    parse_time,
)
from openharness_agents.sources.records import Record, Span, clean

EDIT_TOOLS = frozenset(("Write", "Edit", "MultiEdit", "NotebookEdit"))
# A name that the user chose outranks the ones that the agent made up.
TITLES = {"summary": (1, "summary"), "ai-title": (2, "aiTitle"), "custom-title": (3, "customTitle")}
NOT_TYPED = (
    *("<command-name>", "<command-message>", "<local-command-", "<bash-input>", "<bash-stdout>"),
    *("<bash-stderr>", "<task-notification>", "<ide_", "[Request interrupted"),
)
# Files that hold only these are in a known format, though they are no sessions.
BOOKKEEPING = frozenset(("file-history-snapshot", "queue-operation", "system", *TITLES))
LONGEST_FOLDER = 200

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class ClaudeReader(Reader):
    def __init__(self, path: str, keep_turns: bool = False) -> None:
        super().__init__(path, keep_turns)
        *folders, name = path.split("/")
        self._stem = name.removesuffix(".jsonl")
        self.subagent = self._stem.startswith("agent-")
        self._folder = folders[-1]
        self._recorded_id: str | None = None
        self._agent_id: str | None = None
        self._title_rank = 0
        self._awaiting_result: dict[str, tuple[str | None, Span]] = {}
        if self.subagent and "subagents" in folders[-3:]:
            parent = len(folders) - folders[::-1].index("subagents") - 2
            self._folder, self._recorded_id = folders[parent - 1], folders[parent]

    def feed(self, record: Record, span: Span) -> None:
        kind = record.get("type")
        if kind == "assistant" or kind == "user":
            self._message(record, span, kind == "user")
            return
        if kind in BOOKKEEPING or "sessionId" in record:
            self.recognised = True
        if not self.cwd:
            self.cwd = absolute_or_none(record.get("cwd"))
        if kind in TITLES:
            rank, field = TITLES[kind]
            if rank >= self._title_rank and not self.subagent:
                self._title_rank, self.title = rank, clean(record[field], LONGEST_TITLE)
        elif kind == "attachment" and typed_text(queued_prompt(record)):
            self.saw_prompt(span, parse_time(record.get("timestamp")))
        elif kind == "system" and record.get("subtype") == "compact_boundary":
            self.last_compaction = span

    def origin(self) -> Origin:
        if self.cwd and is_folder_of(self._folder, self.cwd):
            return Origin(self.cwd)
        return Origin(self.cwd, folder=self._folder)

    def finish(self) -> None:
        for path, span in self._awaiting_result.values():
            self.saw_edit(path, span, self.cwd)
        recorded = clean(self._recorded_id, LONGEST_NAME)
        if self.subagent:
            self.session_id = self._agent_id or self._stem.removeprefix("agent-")
            self.parent_id = recorded
        else:
            # A fork begins with copies of its parent's records; `--resume` goes by the name.
            self.session_id = self._stem if _UUID.fullmatch(self._stem) else recorded or self._stem

    def _message(self, record: Record, span: Span, from_user: bool) -> None:
        self.recognised = True
        if not self.cwd:
            self.cwd = absolute_or_none(record.get("cwd"))
            self._agent_id = clean(record.get("agentId"), LONGEST_NAME)
        if record.get("isMeta"):
            return
        message = record["message"]
        content = message["content"]
        self.saw_message(record.get("timestamp"))
        self._recorded_id = record.get("sessionId") or self._recorded_id
        self.git_branch = record.get("gitBranch") or self.git_branch
        # Old versions wrote a subagent's messages into its parent's file.
        own = self.subagent or not record.get("isSidechain")
        if from_user:
            self._from_user(record, content, span, own)
        elif (model := message.get("model")) != "<synthetic>":
            self.has_reply = True
            if own and model:
                self.model = model
            self._from_model(content, span, own)

    def _from_user(
        self, record: Record, content: str | list[Record], span: Span, own: bool
    ) -> None:
        if not isinstance(content, str) and content[0]["type"] == "tool_result":
            for block in content if self._awaiting_result else ():
                edit = self._awaiting_result.pop(block.get("tool_use_id", ""), None)
                if edit and not block.get("is_error"):
                    self.saw_edit(*edit, self.cwd)
        elif record.get("isCompactSummary"):
            self.last_compaction = self.last_compaction or span
        elif own and (typed_text(content) or _is_picture(content)):
            self.saw_prompt(span, self.updated)

    def _from_model(self, content: str | list[Record], span: Span, own: bool) -> None:
        if isinstance(content, str):
            content = [{"type": "text", "text": content}]
        for block in content:
            kind = block["type"]
            if kind == "text":
                if own and block["text"].strip():
                    self.last_answer = span
            elif kind == "tool_use" and block["name"] in EDIT_TOOLS:
                path = block["input"].get("file_path") or block["input"].get("notebook_path")
                self._await_result(block.get("id") or str(span), clean(path, LONGEST_PATH), span)

    def _await_result(self, call_id: str, path: str | None, span: Span) -> None:
        """An edit counts unless its result is an error, so also if the result never comes."""
        self._awaiting_result[call_id] = (path, span)
        if len(self._awaiting_result) > MOST_PENDING_EDITS:
            self.saw_edit(*self._awaiting_result.pop(next(iter(self._awaiting_result))), self.cwd)


def queued_prompt(record: Record) -> str | list[Record]:
    """What the user types while the agent works is stored as an attachment, and no message."""
    attachment = record.get("attachment", {})
    is_prompt = attachment.get("type") == "queued_command" and not attachment.get("isMeta")
    prompt: str | list[Record] = attachment.get("prompt", "")
    return prompt if is_prompt and attachment.get("commandMode", "prompt") == "prompt" else ""


def typed_text(content: str | list[Record]) -> str | None:
    """The first text in a user record that the user wrote."""
    if isinstance(content, str):
        texts = [content]
    else:
        texts = [block["text"] for block in content if block["type"] == "text"]
    for text in texts:
        bare = text.strip()
        is_reminder = bare.startswith("<system-reminder>") and bare.endswith("</system-reminder>")
        if bare and not is_reminder and not bare.startswith(NOT_TYPED):
            return text
    return None


def _is_picture(content: str | list[Record]) -> bool:
    return not isinstance(content, str) and any(block["type"] == "image" for block in content)


@functools.lru_cache(maxsize=256)
def is_folder_of(folder: str, directory: str) -> bool:
    # The agent replaces UTF-16 units, so an emoji becomes two dashes.
    name = re.sub("[^A-Za-z0-9]", lambda char: "--" if char[0] > "\uffff" else "-", directory)
    if len(name) <= LONGEST_FOLDER:
        return folder == name
    return folder.startswith(name[:LONGEST_FOLDER])
