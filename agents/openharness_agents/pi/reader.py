"""What a Pi session says. Its records form a tree, and the last one ends the branch that stands."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from openharness_agents.contract.reading.entry import EntryKind
from openharness_agents.contract.reading.fields import (
    LONGEST_NAME,
    LONGEST_TITLE,
    Content,
    absolute_or_none,
    edited_paths,
    may_commit,
    parse_time,
    texts_of,
)
from openharness_agents.contract.reading.reader import Reader
from openharness_agents.parsing.records import Record, clean
from openharness_agents.pi import errors

EDIT_TOOLS = ("write", "edit")
SHELL_TOOLS = ("bash", "powershell")
SUBAGENT_TOOL = "subagent"
STOPPED = ("Command aborted", "Operation aborted")
# The subagents extension keeps its sessions below a folder that is named like their parent's file.
BELOW_A_SESSION = re.compile(r"/\d{4}-\d\d-\d\dT[\d-]+Z_([^/]+)/")

_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,9})\Z")
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n.*?\n</skill>', re.DOTALL)
_ATTACHED_FILES = re.compile(r'(?:<file name="[^"\n]+">.*?</file>\n)+', re.DOTALL)


class _Node(NamedTuple):
    parent: int | None
    """The parent's index among the nodes."""
    first_entry: int


class PiReader(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        if below := BELOW_A_SESSION.search(path):
            self.subagent, self.parent_id = True, below[1]
        self._provider: str | None = None
        self._directory: str | None = None
        """Where its tools work. For the history that a fork copied, this may not be `cwd`."""
        self._forked_from: str | None = None
        self._forked_at = ""
        self._nodes: list[_Node] = []
        self._index_of: dict[str, int] = {}

    def read(self, record: Record) -> None:
        kind = record["type"]
        if kind == "session":
            self._header(record)
            return
        if self.keep and "parentId" in record:  # The first version of the format has no tree.
            self._add_node(record["id"], record["parentId"])
        if self._forked_from:
            is_copy = record["timestamp"] < self._forked_at
            self.copied_from = self._forked_from if is_copy else None
            if is_copy:
                self.saw_predecessor("fork", self._forked_from)
        if kind == "message":
            self._message(record, record["message"])
            return
        self.time = parse_time(record.get("timestamp"))
        if kind == "session_info":
            self.title = clean(record.get("name"), LONGEST_TITLE)
        elif kind == "compaction":
            self.add("compaction", record["summary"], values=record["summary"])
        elif kind == "branch_summary":
            self.add("notice", "", values=record["summary"])
        self._usage(record, record)

    def finish(self) -> None:
        """Take back every record that is not on the way from the last one to its root."""
        end = self.entries_made
        standing: int | None = len(self._nodes) - 1
        for index, node in reversed(list(enumerate(self._nodes))):
            if index == standing:
                standing = node.parent
            else:
                self.saw_rewind(node.first_entry, end)
            end = node.first_entry

    def _header(self, record: Record) -> None:
        if not self.recognised:
            self.session_id = clean(record["id"], LONGEST_NAME)
            self.recognised = True
            self.cwd = self._directory = absolute_or_none(record.get("cwd"))
            name = os.path.basename(record.get("parentSession") or "").removesuffix(".jsonl")
            self._forked_at = str(record["timestamp"])
            self._forked_from = clean(name.partition("_")[2] or name, LONGEST_NAME)

    def _add_node(self, node_id: str, parent_id: str | None) -> None:
        index = len(self._nodes)
        parent = self._index_of.get(parent_id or "")
        if parent is None and parent_id and self.recognised:
            parent = index - 1  # The parent's line is damaged.
        self._nodes.append(_Node(parent, self.entries_made))
        self._index_of[node_id] = index

    def _message(self, record: Record, message: Record) -> None:
        role = message["role"]
        if role == "system":
            section = (message.get("sections") or {}).get("cwd") or ""
            section = section.removeprefix("<cwd>\n").removesuffix("\n</cwd>")
            self._directory = absolute_or_none(section) or self._directory
        elif role in ("user", "assistant", "toolResult"):
            content = message["content"]
            self.saw_message(parse_time(record.get("timestamp")))
            if role == "user":
                self._prompt(content)
            elif role == "assistant":
                self.model = message.get("responseModel") or message.get("model") or self.model
                self._provider = message.get("provider")
                self._reply(message, content)
            else:
                self._result(message, content)
            if not (role == "toolResult" and _repeats_subagents(message)):
                self._usage(record, message)
        elif role == "bashExecution":  # This is the user's own `!command`.
            self.time = parse_time(record.get("timestamp"))
            self.add("notice", "", values=[message["command"], message["output"]])

    def _prompt(self, content: Content) -> None:
        texts = texts_of(content)
        text = "\n\n".join(texts)
        # Pi puts the text of a skill, or of the files named with `@`, before what was typed.
        if skill := _SKILL.match(text):
            text = f"/skill:{skill[1]} {text[skill.end() :].lstrip()}"
        elif files := _ATTACHED_FILES.match(text):
            text = text[files.end() :].strip() or "[file]"
        self.saw_prompt(text.strip() or "[picture]", texts)

    def _reply(self, message: Record, content: list[Record]) -> None:
        reason = message.get("stopReason")
        self.state = "working"
        has_calls = False
        for block in content:
            if block["type"] == "text" and block["text"].strip():
                self.saw_answer(block["text"])
            elif block["type"] == "toolCall":
                has_calls = True
                self._call(block["id"], block["name"], block.get("arguments") or {})
        if reason == "error":
            text = message.get("errorMessage") or "The model call failed."
            resets_at = self.time and errors.resets_at(text, self.time)
            self.saw_error(text, errors.is_limit(text), resets_at)
        elif reason == "aborted":
            self.saw_end("interrupted")
        elif not has_calls and reason != "deferred":
            self.saw_end()

    def _call(self, call_id: str, tool: str, arguments: Record) -> None:
        if tool in EDIT_TOOLS:
            paths = edited_paths(self._directory, file_named(arguments))
            self.saw_call(call_id, tool, arguments, paths=paths)
        elif tool in SHELL_TOOLS:
            self.saw_call(call_id, tool, arguments, command=str(arguments.get("command", "")))
        elif tool == SUBAGENT_TOOL and (task := arguments.get("task")):
            self.saw_call(call_id, tool, arguments, subject=str(task), delegates=True)
        else:
            self.saw_call(call_id, tool, arguments)

    def _result(self, message: Record, content: Content) -> None:
        texts, failed = texts_of(content), bool(message.get("isError"))
        text = "\n".join(texts)
        code = exit_code_in(text) if failed else None
        if failed and text.endswith(STOPPED):
            self.saw_outcome(message["toolCallId"], "stopped", text, texts)
        else:
            if message.get("toolName") == SUBAGENT_TOOL:
                reports = (one.get("finalOutput") or "" for one in _subagents_in(message))
                text = "\n\n".join(reports).strip() or text
            self.saw_result(message["toolCallId"], text, texts, failed, code)
        # Of the calls that a script made, only the script's own output is kept.
        for call in (message.get("nestedCalls") or {}).get("calls", ()):
            arguments, error = call.get("arguments") or {}, call.get("error", "")
            self._call(call["id"], call["name"], arguments)
            output = error
            if may_commit(str(arguments.get("command"))):  # The output is often JSON, not lines.
                output = text.replace('{"output":"', "\n").replace("\\n", "\n")
            self.saw_result(call["id"], output, error, call["status"] != "ok", exit_code_in(error))

    def _usage(self, record: Record, holder: Record) -> None:
        """An answer has usage, and so may a summary, a tool's result and a record of its own."""
        if self.wants_usage and (tokens := holder.get("usage")):
            self.copied_calls += bool(self.copied_from)
            self.saw_usage(
                f"{record.get('id')} {record['timestamp']}",  # Ids are unique only within a file.
                holder.get("responseModel") or holder.get("model") or self.model,
                tokens.get("input"),
                tokens.get("output"),
                tokens.get("cacheRead", 0),
                tokens.get("cacheWrite", 0),
                tokens.get("cacheWrite1h", 0),
                provider=holder.get("provider") or self._provider,
            )


def _subagents_in(message: Record) -> list[Record]:
    """The subagents whose end a result of the subagents extension reports."""
    details = message.get("details")
    if not (isinstance(details, dict) and "mode" in details):
        return []
    runs = (details, *(details.get("completions") or ()))
    return [one for run in runs for one in run.get("results") or () if isinstance(one, dict)]


def _repeats_subagents(message: Record) -> bool:
    """Whether its tokens are those of subagents whose own files count them already."""
    if "usage" not in message:
        return False
    files = [str(one.get("sessionFile")) for one in _subagents_in(message)]
    return any(map(BELOW_A_SESSION.search, files))


def file_named(arguments: Record) -> str:
    """The file of a call, as Pi's tools understand its name."""
    name = str(arguments.get("path") or "")
    if name.startswith("file://"):
        return unquote(urlsplit(name).path)
    return os.path.expanduser(name) if name.startswith("~/") else name


def exit_code_in(output: str) -> int | None:
    found = _EXIT_CODE.search(output[-40:])
    return int(found[1]) if found else None
