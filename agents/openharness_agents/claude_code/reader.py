"""What a Claude Code transcript says."""

import functools
import re
from collections.abc import Collection

from openharness_agents.claude_code import results, user_text
from openharness_agents.contract.entry import EntryKind, Step
from openharness_agents.contract.fields import (
    LONGEST_NAME,
    LONGEST_TITLE,
    Content,
    absolute_or_none,
    checksum,
    edited_paths,
    may_commit,
    parse_time,
    texts_of,
)
from openharness_agents.contract.reader import MOST_OPEN_CALLS, Reader
from openharness_agents.contract.summary import Origin
from openharness_agents.sources.records import Record, Span, clean

EDIT_TOOLS = frozenset(("Write", "Edit", "MultiEdit", "NotebookEdit"))
SUBAGENT_TOOLS = ("Task", "Agent")
# A name that the user chose outranks the ones that the agent made up.
TITLES = {"summary": (1, "summary"), "ai-title": (2, "aiTitle"), "custom-title": (3, "customTitle")}
# Files that hold only these are in a known format, though they are no sessions.
BOOKKEEPING = frozenset(("file-history-snapshot", "queue-operation", "system", *TITLES))
LONGEST_FOLDER = 200

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OLD_LIMIT = re.compile(r"usage limit reached\|(\d{10})")
_TASK_CREATED = re.compile(r"Task #(\w+) created")


class ClaudeReader(Reader):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        *folders, name = path.split("/")
        self._stem = name.removesuffix(".jsonl")
        self.subagent = self._stem.startswith("agent-")
        self._is_named_by_id = bool(_UUID.fullmatch(self._stem))
        self._folder = folders[-1]
        self._relocated: str | None = None
        self._recorded_id: str | None = None
        self._agent_id: str | None = None
        self._title_rank = 0
        self._queued: dict[int, str] = {}
        """The checksum of each prompt typed during this turn, and the type of its record."""
        self._waiting: list[tuple[Span, Record]] = []
        """The records of the messages in the queue, oldest first."""
        self._task_calls: dict[str, str] = {}
        """The call that started each background task, by the task's id."""
        self._last_call = ("", "")
        self._prompt_after: dict[str, int] = {}
        self._tasks: dict[str, Step] = {}
        self._new_tasks: dict[str, Step] = {}
        if self.subagent and "subagents" in folders[-3:]:
            parent = len(folders) - folders[::-1].index("subagents") - 2
            self._folder, self._recorded_id = folders[parent - 1], folders[parent]

    def read(self, record: Record) -> None:
        kind = record.get("type")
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
                self._arrived_during_turn(record, queued["prompt"], user_text.is_by_user(queued))
        elif kind == "queue-operation":
            self._queue_operation(record)
        elif kind in TITLES:
            rank, field = TITLES[kind]
            if rank >= self._title_rank and not self.subagent:
                self._title_rank, self.title = rank, clean(record[field], LONGEST_TITLE)
        elif kind == "relocated":
            self._relocated = absolute_or_none(record["relocatedCwd"])

    def origin(self) -> Origin:
        relocated = self._relocated if self._relocated != self.cwd else None
        directory = relocated or self.cwd
        is_telling = not (directory and is_folder_of(self._folder, directory))
        return Origin(self.cwd, folder=self._folder if is_telling else None, relocated=relocated)

    def finish(self) -> None:
        # An edit counts unless its result is an error, so also if the result never comes.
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
        elif isinstance(content, str) or content[0]["type"] != "tool_result":
            self._from_user(record, content, own)
        elif self.open_calls or self.keep or self.state == "waiting":
            self._results(record, content, own)

    def _from_user(self, record: Record, content: Content, own: bool) -> None:
        texts = texts_of(content)
        if record.get("isCompactSummary"):
            self.add("compaction", "\n".join(texts), values=texts)
        elif texts and texts[0].startswith(user_text.INTERRUPTED):
            self.saw_end("interrupted")
        elif (text := self._prompt_in(record, content, texts)) and own:
            self._note_rewind(record.get("parentUuid"))
            self._prompt(text, texts)
        elif not (texts and self._notification(texts[0], texts)):
            self.add("notice", "", values=texts)

    def _prompt(self, text: str, texts: list[str]) -> None:
        if self.subagent or not text.startswith(user_text.PLAN_OPENING):
            self.saw_prompt(text, texts)
            return
        plan, planner = user_text.accepted_plan(text)
        self.saw_prompt(f"{user_text.PLAN_OPENING}\n\n{plan}", texts)
        self.saw_accepted_plan(plan, planner)

    def _prompt_in(self, record: Record, content: Content, texts: list[str]) -> str:
        if not (self.subagent or user_text.is_by_user(record)):
            return ""
        text = (
            user_text.typed(texts)
            or user_text.slash_command(record, texts)
            or user_text.picture(content)
        )
        return "" if self._queued and self._queued.pop(checksum(text), "") else text

    def _note_rewind(self, parent: str | None) -> None:
        """After a rewind, the new prompt follows the same record as the one that it replaces."""
        if parent and self.keep:
            self.saw_rewind(self._prompt_after.get(parent, self.entries_made))
            self._prompt_after[parent] = self.entries_made

    def _queue_operation(self, record: Record) -> None:
        """Older versions give a message's text only as it enters the queue."""
        operation, content = record.get("operation"), record.get("content") or ""
        if record.get("reason") == "absorbed_mid_turn":
            self._arrived_during_turn(record, content)
        if operation == "enqueue":
            texts = texts_of(content)
            if texts and texts[0].startswith(results.NOTIFICATION):
                self._notification(texts[0], None)
            if self.keep and len(self._waiting) < MOST_OPEN_CALLS:
                self._waiting.append((self.span, record))
        elif operation == "popAll":
            self._waiting.clear()
        elif self._waiting:
            span, entered = self._waiting.pop(0)
            if operation == "remove" and not (content or "reason" in record):
                self.span = span
                self._arrived_during_turn(entered, entered.get("content") or "")

    def _arrived_during_turn(self, record: Record, content: Content, by_user: bool = True) -> None:
        """It is no message. It may be in the queue's record, in an attachment, or in both."""
        texts = texts_of(content)
        if by_user and (text := user_text.typed(texts)):
            key = checksum(text)
            if self._queued.pop(key, record["type"]) == record["type"]:
                if len(self._queued) < MOST_OPEN_CALLS:
                    self._queued[key] = record["type"]
                self.time = parse_time(record.get("timestamp"))
                self.saw_reply(text, texts)
        elif texts:
            self._notification(texts[0], None)

    def _notification(self, text: str, values: object) -> bool:
        """Whether the text ends a background task. The first of its copies to arrive does."""
        if not (self._task_calls and text.startswith(results.NOTIFICATION)):
            return False
        return self._task_news(text, values)

    def _task_news(self, text: str, values: object) -> bool:
        news = results.task_news(text)
        if call_id := self._task_calls.get(news.task_id):
            if news.outcome != "running":
                del self._task_calls[news.task_id]
            self.saw_outcome(call_id, news.outcome, news.text, values, news.exit_code)
        return bool(call_id)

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
        self.copied_from = self._first_written_by(record)
        if self.copied_from:
            original = record["forkedFrom"]["sessionId"] if record.get("forkedFrom") else None
            self.saw_predecessor("fork", original or self.copied_from)
        blocks: list[Record] = content
        if isinstance(content, str):
            blocks = [{"type": "text", "text": content}]
        for block in blocks:
            kind = block["type"]
            if kind == "tool_use":
                self._call(block.get("id") or str(self.span), block["name"], block["input"])
            elif kind == "text" and not own:
                self.add("notice", "", values=block["text"])
            elif kind == "text" and block["text"].strip():
                self.saw_answer(block["text"])
        # Older versions give no reason, and a later record shows if the turn went on.
        reason = message.get("stop_reason")
        if own and reason != "tool_use" and (reason or blocks[-1]["type"] == "text"):
            self.saw_end()
            self._queued.clear()
        if self.wants_usage and (tokens := message.get("usage")):
            self.copied_calls += bool(self.copied_from)
            self.saw_usage(
                message.get("id") or record["uuid"],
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

    def _call(self, call_id: str, tool: str, arguments: Record) -> None:
        if tool in EDIT_TOOLS:
            name = arguments.get("file_path") or arguments.get("notebook_path")
            paths = edited_paths(self._relocated or self.cwd, name)
            self.saw_call(call_id, tool, arguments, paths=paths)
        elif tool == "AskUserQuestion":
            asked = " ".join(one["question"] for one in arguments["questions"])
            self.saw_call(call_id, tool, arguments, question=asked)
        elif tool == "ExitPlanMode":
            self.saw_call(call_id, tool, arguments, question="May I carry out this plan?")
            if plan := arguments.get("plan"):
                self.saw_proposal(plan, call_id)
        elif tool in ("Bash", "PowerShell"):
            command = str(arguments.get("command", ""))
            if self.keep or may_commit(command):
                self.saw_call(call_id, tool, arguments, command=command)
        elif tool in SUBAGENT_TOOLS:
            task = str(arguments.get("description", ""))
            self.saw_call(call_id, tool, arguments, subject=task, delegates=True)
        elif self.keep:
            self.saw_call(call_id, tool, arguments)
            self._todos(call_id, tool, arguments)

    def _first_written_by(self, record: Record) -> str | None:
        """Versions differ in how a fork marks the records that it copied."""
        forked_from = record["forkedFrom"]["sessionId"] if record.get("forkedFrom") else None
        author = record.get("requestSessionId") or forked_from or record.get("sessionId")
        is_copy = self._is_named_by_id and author != self._stem
        return clean(author, LONGEST_NAME) if is_copy else None

    def _todos(self, call_id: str, tool: str, arguments: Record) -> None:
        if tool == "TodoWrite":
            self.saw_todos(Step(todo["content"], todo["status"]) for todo in arguments["todos"])
        elif tool == "TaskCreate":  # its result gives the task a number
            self._new_tasks[call_id] = Step(arguments["subject"], "pending")
        elif tool == "TaskUpdate" and (old := self._tasks.get(task := str(arguments["taskId"]))):
            text, status = arguments.get("subject", old.text), arguments.get("status", old.status)
            self._tasks[task] = Step(text, status)
            if status == "deleted":
                del self._tasks[task]
            self.saw_todos(self._tasks.values())

    def _results(self, record: Record, blocks: list[Record], own: bool) -> None:
        for block in blocks:
            if block["type"] == "tool_result":
                self._result(block, record.get("toolUseResult"))
            elif block["type"] != "text" or not own:
                continue
            elif block["text"].startswith(user_text.INTERRUPTED):
                self.saw_end("interrupted")
            else:
                self.saw_reply(user_text.typed([block["text"]]), block["text"], *self._last_call)

    def _result(self, block: Record, details: object) -> None:
        call_id, failed = block.get("tool_use_id", ""), bool(block.get("is_error"))
        call = self.open_calls.get(call_id)
        needs_text = self._task_calls or (call and (call.command or call.delegates))
        if not (self.keep or needs_text):
            self.saw_result(call_id, "", None, failed)
            return
        texts = texts_of(block.get("content") or block.get("text") or "")
        text = "\n".join(texts)
        self._last_call = (call_id, call.subject if call else "")
        if failed:
            outcome = results.outcome_of_error(text)
            if outcome == "refused":
                self.saw_refusal(call_id, text, texts, results.reason_in(text))
            else:
                self.saw_outcome(call_id, outcome, text, texts, results.exit_code_in(text))
        elif task_id := results.background_task_in(text):
            if len(self._task_calls) < MOST_OPEN_CALLS:
                self._task_calls[task_id] = call_id
            self.saw_outcome(call_id, "running", text, texts)
        else:
            if text.startswith("User has answered your question"):
                for question, answer in results.choices_in(text, details):
                    said = results.described(
                        question, answer, details if isinstance(details, dict) else {}
                    )
                    self.saw_reply(said, answer, call_id, question)
            elif self._task_calls and text.startswith("<retrieval_status>"):
                self._task_news(text, None)
            self.saw_result(call_id, text, texts, False)
        if (task := self._new_tasks.pop(call_id, None)) and not failed:
            created = _TASK_CREATED.match(text)
            self._tasks[created[1] if created else str(len(self._tasks) + 1)] = task
            self.saw_todos(self._tasks.values())


@functools.lru_cache(maxsize=256)
def is_folder_of(folder: str, directory: str) -> bool:
    # The agent replaces UTF-16 units, so an emoji becomes two dashes.
    name = re.sub("[^A-Za-z0-9]", lambda char: "--" if char[0] > "\uffff" else "-", directory)
    if len(name) <= LONGEST_FOLDER:
        return folder == name
    return folder.startswith(name[:LONGEST_FOLDER])
