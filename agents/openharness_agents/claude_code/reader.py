"""What a Claude Code transcript says."""

import functools
import re
from collections.abc import Collection

from openharness_agents.claude_code import results, user_text
from openharness_agents.claude_code.tools import ClaudeTools
from openharness_agents.contract.reading.announcements import announces_call
from openharness_agents.contract.reading.entry import EntryKind
from openharness_agents.contract.reading.fields import (
    LONGEST_NAME,
    LONGEST_TITLE,
    Content,
    absolute_or_none,
    checksum,
    parse_time,
    texts_of,
)
from openharness_agents.contract.reading.reader import MOST_OPEN_CALLS, StartOver, remember
from openharness_agents.contract.reading.summary import Origin
from openharness_agents.dialogs import PLAN_QUESTION
from openharness_agents.parsing.records import Record, Span, clean

# A name that the user chose outranks the ones that the agent made up.
TITLES = {"ai-title": (1, "aiTitle"), "custom-title": (2, "customTitle")}
# Files that hold only these are in a known format, though they are no sessions.
BOOKKEEPING = frozenset(("file-history-snapshot", "queue-operation", "system", "summary", *TITLES))
# The totals of a model call leave out these parts of it.
BILLED_APART = ("advisor_message", "compaction")
DIALOG_TOOLS = ("AskUserQuestion", "ExitPlanMode")
LONGEST_FOLDER = 200

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OLD_LIMIT = re.compile(r"usage limit reached\|(\d{10})")


class ClaudeReader(ClaudeTools):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        *folders, name = path.split("/")
        self._stem = name.removesuffix(".jsonl")
        self.subagent = self._stem.startswith("agent-")
        self._is_named_by_id = bool(_UUID.fullmatch(self._stem))
        self._folder = folders[-1]
        self._recorded_id: str | None = None
        self._agent_id: str | None = None
        self.ranges = None if keep else []
        self._title_rank = 0
        self._summaries: dict[str | None, str | None] = {}
        """The summaries, by their last record's id. Many sum up another session, not this one."""
        self._uuids: set[str | None] = {None}
        """The ids of this file's records. A summary is its title only if it names one of them."""
        self._knows_all_uuids = True
        self._counts_subagents = False
        self._queue: list[tuple[Span, Record]] = []
        """The records of the messages that wait to be delivered, oldest first."""
        self._delivered: dict[int, str] = {}
        """The checksum of each message typed during this turn, and the type of its record."""
        self._dialogs: dict[str, bool] = {}
        """The calls that wait for the user."""
        self._prompt_after: dict[str, int] = {}
        """The number of each prompt's entry, by the id of the record before it."""
        if self.subagent and "subagents" in folders[-3:]:
            parent = len(folders) - folders[::-1].index("subagents") - 2
            self._folder, self._recorded_id = folders[parent - 1], folders[parent]

    def read(self, record: Record) -> None:
        kind = record.get("type")
        self._uuids.add(record.get("uuid"))
        if kind == "assistant" or kind == "user":
            self._message(record, kind == "user")
            return
        if kind in BOOKKEEPING or "sessionId" in record:
            self.recognised = True
        if not self.cwd:
            self.cwd = absolute_or_none(record.get("cwd"))
        if kind == "attachment":
            queued = record["attachment"]
            if queued["type"] == "queued_command":
                self.mark_conversation()
                self._deliver(record, queued["prompt"], user_text.is_by_user(queued))
        elif kind == "queue-operation":
            self.mark_conversation()
            self._queue_operation(record)
        elif kind == "system":
            if record.get("subtype") == "turn_duration":
                self._count_subagents(record.get("pendingBackgroundAgentCount"))
        elif kind == "summary":
            leaf = clean(record.get("leafUuid"), LONGEST_NAME)
            if not (self._knows_all_uuids or leaf in self._uuids):
                raise StartOver
            remember(self._summaries, leaf, clean(record["summary"], LONGEST_TITLE))
        elif kind in TITLES:
            rank, field = TITLES[kind]
            if rank >= self._title_rank and not self.subagent:
                self._title_rank, self.title = rank, clean(record[field], LONGEST_TITLE)
        elif kind == "relocated":
            self._relocated = absolute_or_none(record["relocatedCwd"])
        elif "message" in record and "uuid" in record and "role" in record["message"]:
            self.misread += 1  # This is a message of a new type.

    def origin(self) -> Origin:
        relocated = self._relocated if self._relocated != self.cwd else None
        directory = relocated or self.cwd
        is_telling = not (directory and is_folder_of(self._folder, directory))
        return Origin(self.cwd, folder=self._folder if is_telling else None, relocated=relocated)

    def shrink(self) -> None:
        self._uuids, self._knows_all_uuids = self._uuids & {None, *self._summaries}, False

    def finish(self) -> None:
        if not self._title_rank:
            own = [title for leaf, title in self._summaries.items() if leaf in self._uuids]
            self.title = own[-1] if own else None
        # An edit counts unless its result is an error, so it counts if the result never comes.
        for call in self.open_calls.values():
            self.saw_edits_of(call)
        recorded = clean(self._recorded_id, LONGEST_NAME)
        if self.subagent:
            self.session_id = self._agent_id or self._stem.removeprefix("agent-")
            self.parent_id = recorded
        else:
            # A fork begins with copies of its parent's records; `--resume` goes by the name.
            self.session_id = self._stem if self._is_named_by_id else recorded or self._stem

    def _message(self, record: Record, from_user: bool) -> None:
        self.recognised = True
        if not self.cwd:
            self.cwd = absolute_or_none(record.get("cwd"))
            self._agent_id = clean(record.get("agentId"), LONGEST_NAME)
        if record.get("isMeta"):
            return
        message = record["message"]
        content = message["content"]
        self.saw_message(parse_time(record.get("timestamp")))
        self._recorded_id = record.get("sessionId") or self._recorded_id
        if (branch := record.get("gitBranch")) != self.git_branch:
            self.saw_branch(branch)
        # Old versions wrote a subagent's messages into its parent's file.
        own = self.subagent or not record.get("isSidechain")
        if not from_user:
            self._from_model(record, message, own)
        elif isinstance(content, str) or not content or content[0]["type"] != "tool_result":
            self.mark_conversation()
            self._from_user(record, content, own)
        else:
            if len(content) > 1 or content[0].get("is_error") or self._dialogs:
                self._mark_reply(content)
            if self.open_calls or self.keep or self.state == "waiting" or len(content) > 1:
                self._results(record, content, own)

    def _mark_reply(self, blocks: list[Record]) -> None:
        """The user speaks beside a result, in a refusal, or in the result of a dialog."""
        is_chosen = self._dialogs.pop(blocks[0].get("tool_use_id", ""), False)
        if is_chosen or len(blocks) > 1 or blocks[0].get("is_error"):
            self.mark_conversation()

    def _from_user(self, record: Record, content: Content, own: bool) -> None:
        texts = texts_of(content)
        if record.get("isCompactSummary"):
            self.add("compaction", "\n".join(texts), values=texts)
        elif texts and texts[0].startswith(user_text.INTERRUPTED):
            self.saw_end("interrupted")
        elif texts and texts[0].startswith(results.NOTIFICATION):
            self._notification(texts[0], is_copy=False)
        elif (text := self._prompt_in(record, content, texts)) and own:
            self._note_rewind(record.get("parentUuid"))
            self._prompt(text, texts)
        else:
            self.add("notice", "", values=texts)

    def _prompt_in(self, record: Record, content: Content, texts: list[str]) -> str:
        if not (self.subagent or user_text.is_by_user(record)):
            return ""
        text = user_text.prompt_in(record, content, texts)
        return "" if self._delivered and self._delivered.pop(checksum(text), "") else text

    def _prompt(self, text: str, texts: list[str]) -> None:
        if not self._counts_subagents:
            self.background.clear()  # Older versions do not record that a restart ends subagents.
        if self.subagent or not text.startswith(user_text.PLAN_OPENING):
            self.saw_prompt(text, texts)
            return
        plan, planner, feedback = user_text.accepted_plan(text)
        self.saw_prompt(f"{user_text.PLAN_OPENING}\n\n{plan}", texts)
        self.saw_accepted_plan(plan, planner)
        self.saw_reply(feedback, about=PLAN_QUESTION)

    def _note_rewind(self, parent: str | None) -> None:
        """After a rewind, the new prompt follows the same record as the one that it replaces."""
        if parent and self.keep:
            self.saw_rewind(self._prompt_after.get(parent, self.entries_made))
            self._prompt_after[parent] = self.entries_made

    def _results(self, record: Record, blocks: list[Record], own: bool) -> None:
        """Text beside a result is what the user added while allowing the call."""
        call_id, call = "", None
        for block in blocks:
            if block["type"] == "tool_result":
                call = self.open_calls.get(call_id := block.get("tool_use_id", ""))
                self._result(record, block)
            elif block["type"] != "text" or not own:
                continue
            elif block["text"].startswith(user_text.INTERRUPTED):
                self.saw_end("interrupted")
            elif user_text.is_by_user(record):
                said = user_text.typed([block["text"]])
                self.saw_reply(said, block["text"], call_id, call.subject if call else "")

    def _queue_operation(self, record: Record) -> None:
        """Older versions give a message's text only as it enters the queue."""
        operation = record.get("operation")
        if record.get("reason") == "absorbed_mid_turn":
            self._deliver(record, record.get("content") or "")
        if operation == "enqueue":
            self._enqueue(record, texts_of(record.get("content") or ""))
        elif operation == "popAll":  # The user took the messages back to edit them.
            self._queue.clear()
        elif self._queue:
            span, entered = self._queue.pop(0)
            is_delivery = operation == "remove" and "reason" not in record
            if is_delivery and not user_text.is_command(entered.get("content")):
                self.span = span
                self._deliver(entered, record.get("content") or entered.get("content") or "")

    def _enqueue(self, record: Record, texts: list[str]) -> None:
        is_notification = bool(texts) and texts[0].startswith(results.NOTIFICATION)
        if is_notification:
            self._queued_notification(texts[0])
        if not self.skips_records:
            if self.keep and len(self._queue) < MOST_OPEN_CALLS:
                self._queue.append((self.span, record))
        elif is_notification:
            self._notification(texts[0], is_copy=True)
        elif text := user_text.typed(texts):
            self.time = parse_time(record.get("timestamp"))
            self.add("reply", text, values=texts, tentative=True)

    def _deliver(self, record: Record, content: Content, by_user: bool = True) -> None:
        """A message reaches the model in mid-turn. The queue and an attachment may both hold it."""
        texts = texts_of(content)
        if texts and texts[0].startswith(results.NOTIFICATION):
            if self.skips_records:
                self._notification(texts[0], is_copy=True)
            else:
                self._task_news(texts[0])
        elif by_user and (text := user_text.typed(texts)):
            key = checksum(text)
            if self._delivered.pop(key, record["type"]) == record["type"]:
                remember(self._delivered, key, record["type"])
                self.time = parse_time(record.get("timestamp"))
                self.saw_reply(text, texts)

    def _count_subagents(self, working: object) -> None:
        """Newer versions record how many subagents still work at a turn's end, resumed ones too."""
        if working:
            self._counts_subagents = True
            self.background = self.background or {""}  # The empty id stands for an unknown call.
        elif self._counts_subagents:
            self.background.clear()

    def _from_model(self, record: Record, message: Record, own: bool) -> None:
        content, model = message["content"], message.get("model")
        if model == "<synthetic>" or record.get("isApiErrorMessage"):
            if own and record.get("isApiErrorMessage"):
                self._error(record, "\n".join(texts_of(content)))
            return
        self.has_reply = True
        if own and model:
            self.model = model
        self.state = "working"
        # Versions differ in how a fork marks the records that it copied.
        original = record["forkedFrom"]["sessionId"] if record.get("forkedFrom") else None
        author = record.get("requestSessionId") or original or record.get("sessionId")
        is_copy = author != self._stem and self._is_named_by_id
        self.copied_from = clean(author, LONGEST_NAME) if is_copy else None
        if self.copied_from:
            self.saw_predecessor("fork", original or self.copied_from)
        blocks: list[Record] = content
        if isinstance(content, str):
            blocks = [{"type": "text", "text": content}]
        for block in blocks:
            kind = block["type"]
            if kind == "tool_use":
                if block["name"] in DIALOG_TOOLS:
                    self.mark_conversation()
                    remember(self._dialogs, block.get("id", ""), True)
                self._call(block.get("id") or str(self.span), block["name"], block["input"])
            elif kind == "text" and not own:
                self.add("notice", "", values=block["text"])
            elif kind == "text" and block["text"].strip():
                self.mark_conversation()
                self.saw_answer(block["text"])
        if own and _ends_turn(message.get("stop_reason"), blocks):
            self.mark_conversation()
            self.saw_end()
            self._delivered.clear()
        if self.wants_usage and (tokens := message.get("usage")):
            if self.copied_from:
                self.copied_calls += 1
            call_id = message.get("id") or record["uuid"]
            self._usage(call_id, model, tokens)
            if iterations := tokens.get("iterations"):
                self._usage_billed_apart(call_id, model, iterations)

    def _usage_billed_apart(self, call_id: str, model: str | None, steps: list[Record]) -> None:
        for number, step in enumerate(steps):
            if step.get("type") in BILLED_APART:
                self._usage(f"{call_id} {number}", step.get("model") or model, step)

    def _usage(self, call_id: str, model: str | None, tokens: Record) -> None:
        self.saw_usage(
            call_id,
            model,
            tokens.get("input_tokens"),
            tokens.get("output_tokens"),
            tokens.get("cache_read_input_tokens", 0),
            tokens.get("cache_creation_input_tokens", 0),
            (tokens.get("cache_creation") or {}).get("ephemeral_1h_input_tokens", 0),
            speed="fast" if tokens.get("speed") == "fast" else None,
        )

    def _error(self, record: Record, text: str) -> None:
        old = _OLD_LIMIT.search(text)
        resets_at = int(old[1]) if old else (record.get("quotaLimits") or {}).get("resetsAt")
        self.saw_error(text, bool(old) or record.get("error") == "rate_limit", resets_at)


def _ends_turn(reason: str | None, blocks: list[Record]) -> bool:
    if reason:
        return reason != "tool_use"
    # Older versions give no reason, and a later record shows if the turn went on after all.
    return bool(blocks) and blocks[-1]["type"] == "text" and not announces_call(blocks[-1]["text"])


@functools.lru_cache(maxsize=256)
def is_folder_of(folder: str, directory: str) -> bool:
    # The agent replaces UTF-16 units, so an emoji becomes two dashes.
    name = re.sub("[^A-Za-z0-9]", lambda char: "--" if char[0] > "\uffff" else "-", directory)
    if len(name) <= LONGEST_FOLDER:
        return folder == name
    return folder.startswith(name[:LONGEST_FOLDER])
