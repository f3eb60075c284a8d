"""What a Codex rollout says."""

import re
from collections.abc import Collection

import orjson

from openharness_agents.codex import user_text
from openharness_agents.codex.outputs import parsed, texts_in
from openharness_agents.codex.tools import CodexTools
from openharness_agents.contract.reading.announcements import announces_call
from openharness_agents.contract.reading.entry import Encoded, EntryKind
from openharness_agents.contract.reading.fields import (
    LONGEST_NAME,
    absolute_or_none,
    count,
    edited_paths,
    epoch_or_none,
    may_commit,
    parse_time,
)
from openharness_agents.contract.reading.summary import Origin
from openharness_agents.dialogs import PLAN_QUESTION
from openharness_agents.parsing.records import Record, clean
from openharness_agents.remotes import plain_remote

OUTPUTS = ("function_call_output", "custom_tool_call_output")
MESSAGES = ("message", "agent_message")
TURN_EVENTS = frozenset(("task_started", "task_complete", "turn_aborted", "thread_rolled_back"))
LIMITS = ("usage_limit_exceeded", "rate_limit_exceeded")
STANDARD_TIERS = ("default", "auto")
PLAN_OPENING, PLAN_CLOSING = "<proposed_plan>", "</proposed_plan>"
SUBAGENT_NEWS = "<subagent_notification>"

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def root_of(path: str) -> str:
    return re.sub(r"(.*)/(archived_)?sessions/.*", r"\1", path)


class CodexReader(CodexTools):
    def __init__(self, path: str, keep: Collection[EntryKind] = ()) -> None:
        super().__init__(path, keep)
        self.archived = "archived_sessions" in path.split("/")[-5:]
        # A live copy outranks an archived one, and after that a plain copy a compressed one.
        self.preference = (0 if self.archived else 2) + (0 if path.endswith(".zst") else 1)
        self._revision: tuple[str | None, str | None] = (None, None)
        self.ranges = None if keep else []
        self._has_asked = False
        self._marks_turns = False
        self._turn_has_prompt = False
        self._limit_ends: float | None = None
        self._turn_starts: list[int] = []
        self._provider: str | None = None
        self._speed: str | None = None
        self._records_usage = False
        self._total, self._resets = (0, 0), 0
        self._ancestor: str | None = path
        """Sessions with one ancestor may repeat each other's totals, which then count once."""

    def read(self, record: Record) -> None:
        kind, payload = record["type"], record["payload"]
        if kind == "response_item":
            if not user_text.is_injected(payload):
                self.saw_message(parse_time(record.get("timestamp")))
                self._item(payload)
            elif self._subagents:
                self._injected(texts_in(payload.get("content")), record.get("timestamp"))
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
        elif kind == "compacted":  # It has no message if the server made the summary.
            self.mark_conversation()
            self.add("compaction", payload.get("message") or "", values=payload.get("message"))
        elif kind == "session_meta":
            self.mark_conversation()
            self._header(record, payload)
        elif kind == "retained_context":
            if payload["type"] == "verified_answer":
                self.mark_conversation()
                self._verified_answers(payload)
        elif isinstance(payload, dict) and payload.get("role") in ("user", "assistant"):
            self.misread += 1  # This is a message in a new kind of record.

    def origin(self) -> Origin:
        head, remote = self._revision
        return Origin(self.cwd, head=head, remote=remote)

    def finish(self) -> None:
        if not self.session_id:  # The header is damaged, but the file's name ends with the id.
            self.session_id = self.path.rpartition("/")[2].partition(".")[0][-36:]

    def _header(self, record: Record, header: Record) -> None:
        parent = _below(header, "parent_thread_id") or _below(
            header, "source", "subagent", "thread_spawn", "parent_thread_id"
        )
        self._ancestor = _below(header, "forked_from_id") or parent or _below(header, "id")
        if self.session_id:
            if header["id"] != self.session_id:  # The parent's history was copied into this file.
                self.history_id = None
            else:
                self.time = parse_time(record.get("timestamp"))
                self.saw_branch(_below(header, "git", "branch"))
            return
        self.session_id = clean(header["id"], LONGEST_NAME)
        self.recognised = True
        self.cwd = self._turn_cwd = absolute_or_none(header.get("cwd"))
        self.started = parse_time(header.get("timestamp") or record.get("timestamp"))
        self._provider = _below(header, "model_provider")
        self.saw_branch(_below(header, "git", "branch"))
        commit = _below(header, "git", "commit_hash")
        if commit and _COMMIT.fullmatch(commit):
            self._revision = (commit, plain_remote(_below(header, "git", "repository_url") or ""))
        source = header.get("source")
        # A subagent's source is an object, but so is a custom front end's: {"custom": "name"}.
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
        if kind in MESSAGES:
            self.mark_conversation()
        if kind in OUTPUTS:
            if self._has_asked and "answers" in str(item["output"]):
                self.mark_conversation()
            if self.keep or self.open_calls or self.state == "waiting":
                self._output(item.get("call_id", ""), texts_in(item["output"]))
        elif kind == "agent_message" or item.get("role") == "user":
            if self.subagent or kind == "message":
                self._from_user(item)
            else:
                self._from_subagent(item)
        elif kind == "message":
            self._from_model(item["content"])
        elif kind.endswith("_call"):
            self._call(item)
            if self.state == "waiting":
                self._has_asked = True
                self.mark_conversation()
        else:
            self.has_reply = True
            if "role" in item:  # This is an answer of a new type.
                self.misread += 1

    def _from_user(self, item: Record) -> None:
        if self.first_prompt and not (self.keep or self.open_plan or self.background):
            # The message's words can change no fact that the index keeps.
            self._turn_has_prompt = self._marks_turns
            self.saw_prompt("")
            return
        texts = texts_in(item.get("content"))
        text = user_text.typed(texts) or "[picture]"
        if self.keep:
            self._turn_starts.append(self.entries_made)
        if text.startswith(user_text.QUESTION_REPLY):
            self._turn_has_prompt = self._marks_turns
            for one in orjson.loads(text.partition(">")[2].rpartition("<")[0]):
                self.saw_reply(one["answer"], list(map(Encoded, texts)), about=one["question"])
        elif self._is_in_mid_turn(item):
            self.saw_reply(text, texts)
        else:
            self._prompt(text, texts)

    def _is_in_mid_turn(self, item: Record) -> bool:
        if self.subagent or self.skips_records:
            return False
        if self.session_id or self._marks_turns:
            return self._turn_has_prompt
        # Reading began after the start of this turn, in a version that marks turns.
        return "turn_id" in (item.get("internal_chat_message_metadata_passthrough") or {})

    def _prompt(self, text: str, texts: list[str]) -> None:
        self._turn_has_prompt = self._marks_turns and self.state == "working"
        self.background.clear()  # Codex does not record that a restart ends subagents.
        self.saw_prompt(text, texts)
        if text == user_text.APPROVAL:
            self.saw_verdict("approved")
        elif text.startswith(user_text.PLAN_OPENING):
            self.saw_accepted_plan(text.partition("\n\n")[2])
        elif self.first_prompt == self.span:
            self.saw_predecessor("plan", user_text.attached_plan(text, root_of(self.path)))

    def _from_model(self, parts: list[Record]) -> None:
        self.has_reply = True
        last = parts[-1].get("text", "") if parts else ""
        if self.keep or PLAN_CLOSING in last:
            self._answer(texts_in(parts))
        elif parts:
            self.saw_answers_end(last)
        # Older versions mark no turns, and a later record shows if this one went on after all.
        if not (self._marks_turns or announces_call(last)):
            self.saw_end()

    def _answer(self, texts: list[str]) -> None:
        text = "\n".join(texts)
        before, _, rest = text.partition(PLAN_OPENING)
        plan, is_plan, after = rest.rpartition(PLAN_CLOSING)
        if is_plan and "plan" in self.keep:
            text = f"{before.strip()}\n\n{after.strip()}".strip()
        if text or not is_plan:
            self.saw_answer(text, texts)
        if is_plan:
            self.saw_proposal(plan.strip())
            self.saw_answers_end(PLAN_QUESTION)  # The CLI asks this, but does not record it.

    def _from_subagent(self, item: Record) -> None:
        texts = texts_in(item.get("content"))
        head, _, report = "\n".join(texts).partition("\nPayload:\n")
        if "FINAL_ANSWER" in head:
            self._subagent_ended(item.get("author", ""), "ok", report)
        self.add("notice", "", values=texts)

    def _injected(self, texts: list[str], timestamp: object) -> None:
        for text in texts:
            if text.startswith(SUBAGENT_NEWS):
                self.time = parse_time(timestamp)
                news = parsed(text.removeprefix(SUBAGENT_NEWS).rpartition("<")[0])
                self._subagent_status(news.get("agent_path") or news["agent_id"], news["status"])

    def _event(self, event: Record, timestamp: object) -> None:
        kind = event["type"]
        if kind in TURN_EVENTS:
            self.mark_conversation()
        if kind == "item_completed":
            self._completed(event["item"], timestamp)
        elif kind == "token_count":
            self._token_count(event, timestamp)
        elif kind == "task_started":
            self._marks_turns, self._turn_has_prompt, self.state = True, False, "working"
        elif kind in ("task_complete", "turn_aborted"):
            self._turn_ended(event)
        elif kind == "thread_settings_applied":
            self._provider = _below(event, "thread_settings", "model_provider_id") or self._provider
            tier = _below(event, "thread_settings", "service_tier")
            self._speed = None if tier in STANDARD_TIERS else tier
        elif kind == "entered_review_mode":
            self._review(event)
        elif kind == "patch_apply_end" and event["success"]:
            self._changes(event["changes"], timestamp)
        elif kind == "exec_command_end":
            self._command_ended(event["call_id"], event, timestamp)
        elif (
            kind == "thread_rolled_back" and (turns := event["num_turns"]) > 0 and self._turn_starts
        ):
            self.saw_rewind(self._turn_starts[-turns:][0])
            del self._turn_starts[-turns:]

    def _completed(self, item: Record, timestamp: object) -> None:
        kind = item["type"]
        if kind == "FileChange" and item.get("status", "completed") == "completed":
            self._changes(item["changes"], timestamp)
        elif kind == "CommandExecution":
            self._command_ended(item["id"], item, timestamp)
        elif kind == "SubAgentActivity" and item["kind"] in ("completed", "interrupted"):
            is_done = item["kind"] == "completed"
            self._subagent_ended(item["agent_path"], "ok" if is_done else "stopped", "")
        elif kind == "EnteredReviewMode":
            self._review(item)

    def _turn_ended(self, event: Record) -> None:
        self._turn_has_prompt = False
        if error := event.get("error"):
            cause = str(error.get("codex_error_info"))
            is_limit = cause in LIMITS or "'http_status_code': 429" in cause
            self.saw_error(error.get("message") or "", is_limit, self._limit_ends)
        else:
            self.saw_end("interrupted" if event["type"] == "turn_aborted" else "finished")

    def _review(self, request: Record) -> None:
        """`/review` goes to a subagent, so only this event has the user's words."""
        if not self.subagent:
            self.mark_conversation()
            subject = request.get("user_facing_hint") or ""
            self.saw_prompt(f"/review {subject}".strip(), subject)

    def _changes(self, changes: Record, timestamp: object) -> None:
        self.time = parse_time(timestamp)
        for name, detail in changes.items():
            for path in edited_paths(self._turn_cwd, name, detail.get("move_path")):
                self.saw_edit(path, self.span)

    def _command_ended(self, call_id: str, run: Record, timestamp: object) -> None:
        if self.keep or may_commit(str(run["command"])):
            self.time = parse_time(timestamp)
            self._execution(call_id, run)

    def _token_count(self, event: Record, timestamp: object) -> None:
        if limits := event.get("rate_limits"):
            self._limit_ends = None
            for window in (limits.get("primary"), limits.get("secondary")):
                if window and window["used_percent"] >= 100:
                    ends = epoch_or_none(window.get("resets_at"))
                    self._limit_ends = max(ends or 0, self._limit_ends or 0)
        if self.wants_usage and not self._records_usage and event.get("info"):
            # Older versions name no call, and send the same total again. A fork repeats them all.
            tokens = event["info"]["total_token_usage"]
            total = (count(tokens["input_tokens"]), count(tokens["output_tokens"]))
            if total != self._total:
                if total < self._total:
                    self._resets += 1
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
            provider=self._provider,
            speed=self._speed,
        )


def _below(value: object, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return clean(value, LONGEST_NAME)
