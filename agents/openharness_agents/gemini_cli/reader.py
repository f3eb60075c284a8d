"""What a Gemini CLI chat says. Later records replace, withdraw and reorder earlier messages."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from openharness_agents.contract.reader import (
    LONGEST_NAME,
    LONGEST_PATH,
    LONGEST_TITLE,
    Origin,
    Reader,
    StartOver,
    parse_time,
    seconds,
)
from openharness_agents.sources.records import Record, Span, clean

EDIT_TOOLS = ("write_file", "replace")
INJECTED = ("<session_context>", "<hook_context>")
COMPACTION = "<state_snapshot>"
# A checkpoint keeps this many messages by id. A change to an earlier one rereads the file.
RECENT_MESSAGES = 64

UNCOUNTED, OTHER, PROMPT, REPLY, ANSWER = range(5)

_SLASH_COMMAND = re.compile(r"/[\w:-]+(\s|$)")
_DIGEST = re.compile(r"[0-9a-f]{64}")


class Message(NamedTuple):
    role: int
    at: datetime | None
    span: Span


class GeminiReader(Reader):
    def __init__(self, path: str, keep_turns: bool = False) -> None:
        super().__init__(path, keep_turns)
        folders = path.split("/")[:-1]
        self.subagent = folders[-1] != "chats"
        self.parent_id = folders[-1] if self.subagent else None
        self._folder = folders[-3 if self.subagent else -2]
        in_hash_folder = bool(_DIGEST.fullmatch(self._folder))
        self._digest = self._folder if in_hash_folder else None
        self.preference = 2 * (not in_hash_folder) + path.endswith(".jsonl")
        self._open: dict[str, Message] = {}
        self._settled_until: float | None = None

    def feed(self, record: Record, span: Span) -> None:
        if "$set" in record:
            self._metadata(record["$set"], span)
        elif "$rewindTo" in record:
            self._rewind(record["$rewindTo"])
        elif "$patch" in record:
            self._patch(record["$patch"])
        elif "id" in record:
            self._message(record, span)
        else:
            self._metadata(record, span)

    def origin(self) -> Origin:
        return Origin(digest=self._digest, folder=self._folder)

    def shrink(self) -> None:
        messages = list(self._open.items())
        self._open = dict(messages[-RECENT_MESSAGES:])
        for _, message in messages[:-RECENT_MESSAGES]:
            self._settle(message)
            at = seconds(message.at) if message.at else 0
            self._settled_until = max(at, self._settled_until or 0)

    def finish(self) -> None:
        for message in self._open.values():
            self._settle(message)
        if not self.session_id:  # a damaged header
            self.session_id = self.path.rpartition("/")[2].partition(".")[0]

    def _settle(self, message: Message) -> None:
        if message.role == UNCOUNTED:
            return
        self.messages += 1
        self.updated = message.at or self.updated
        self.started = self.started or message.at
        if message.role == PROMPT:
            self.saw_prompt(message.span, message.at)
        elif message.role >= REPLY:
            self.has_reply = True
        if message.role == ANSWER:
            self.last_answer = message.span

    def _metadata(self, fields: Record, span: Span) -> None:
        if "sessionId" in fields:
            self.recognised = True
            self.session_id = clean(fields["sessionId"], LONGEST_NAME) or self.session_id
        if "projectHash" in fields:
            self._digest = clean(fields["projectHash"], LONGEST_NAME) or self._digest
        if "startTime" in fields:
            self.started = parse_time(fields["startTime"])
        if fields.get("kind") == "subagent":
            self.subagent, self.title = True, None
        if "summary" in fields and not self.subagent:  # a subagent's summary is its result
            self.title = clean(fields["summary"], LONGEST_TITLE)
        if "messages" in fields:
            messages = [message for message in fields["messages"] if "id" in message]
            self._need_every_message()
            self._open.clear()
            for message in messages:
                self._message(message, span)

    def _message(self, record: Record, span: Span) -> None:
        identity, kind = record["id"], record["type"]
        self.recognised = True
        at = parse_time(record.get("timestamp"))
        is_new = self._settled_until is None or (at and seconds(at) > self._settled_until)
        if not is_new and identity not in self._open:
            raise StartOver  # a repeated message keeps its time, so this may be one
        role = UNCOUNTED
        if kind == "gemini":
            role = ANSWER if _first_text(record).strip() else REPLY
            self.model = record.get("model") or self.model
        elif kind == "user" and not is_injected(record):
            role = PROMPT if typed_text(record) else OTHER
            if COMPACTION in _first_text(record)[:200]:
                role, self.last_compaction = OTHER, span
        self._open[identity] = Message(role, at, span)
        for call in record.get("toolCalls") or ():
            if call["name"] in EDIT_TOOLS and call.get("status") == "success":
                self.saw_edit(_edited_path(call), span, None)

    def _rewind(self, identity: str) -> None:
        """Withdraw that message and all later ones; as in the CLI, all for an unknown id."""
        if identity not in self._open:
            self._need_every_message()
        while self._open and self._open.popitem()[0] != identity:
            pass

    def _patch(self, patch: Record) -> None:
        removed, ordered = patch.get("removeIds") or [], patch.get("orderIds") or []
        if any(identity not in self._open for identity in (*removed, *ordered)):
            self._need_every_message()
        for identity in removed:
            self._open.pop(identity, None)
        for identity in ordered:
            if identity in self._open:
                self._open[identity] = self._open.pop(identity)

    def _need_every_message(self) -> None:
        if self._settled_until is not None:
            raise StartOver


def _edited_path(call: Record) -> object:
    """Absolute if the call shows it anywhere, since the launch directory may be unknown."""
    shown = call.get("resultDisplay")
    if isinstance(shown, dict) and shown.get("filePath"):
        return shown["filePath"]
    path = call["args"]["file_path"]
    for part in () if path.startswith("/") else parts_of(call.get("result")):
        output = part.get("functionResponse", {}).get("response", {}).get("output", "")
        _, _, named = output[:LONGEST_PATH].partition("\n")[0].partition(": /")
        directory, found, _ = named.rpartition("/" + path)
        if found:
            return f"/{directory}{found}"
    return path


def parts_of(content: Any) -> list[Record]:
    parts = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else part for part in parts]


def is_injected(message: Record) -> bool:
    return message["type"] == "user" and _first_text(message).lstrip().startswith(INJECTED)


def typed_text(message: Record) -> str | None:
    text = _first_text(message)
    bare = text.lstrip()
    return (
        text if bare and not bare.startswith(INJECTED) and not _SLASH_COMMAND.match(bare) else None
    )


def _first_text(message: Record) -> str:
    content = message.get("content")
    if isinstance(content, str):
        return content
    texts = (
        part["text"] for part in parts_of(content) if "text" in part and not part.get("thought")
    )
    return next(texts, "")
