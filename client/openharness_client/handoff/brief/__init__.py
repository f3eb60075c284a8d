"""What the next agent needs in order to go on with a session, as Markdown of a bounded size."""

import os

from openharness_client.handoff.brief.fitting import clip, fit, size, start_of
from openharness_client.handoff.brief.header import header
from openharness_client.handoff.brief.sections import Sections
from openharness_client.handoff.brief.statements import Statements
from openharness_client.handoff.brief.thread import Thread
from openharness_client.handoff.checks.commands import LONGEST_COMMAND
from openharness_client.handoff.checks.latest import Check
from openharness_client.handoff.conversation import Conversation
from openharness_client.handoff.repository import Repository
from openharness_client.handoff.state import present_state
from openharness_client.times import timestamp

DEFAULT_BYTES = 8000
# This is enough for a heading and the line that says what is left out below it.
NOTE_BYTES = 150


class Brief:
    def __init__(self, conversation: Conversation, directory: str | None = None) -> None:
        """`directory` is for a session whose own files do not name it."""
        self._conversation = conversation
        self._thread = Thread(conversation)
        self._digest = digest = self._thread.digest
        self.directory = conversation.directory or directory
        self._repository = self._start_reading(self.directory) if self.directory else None
        self.state = present_state(conversation)
        if conversation.plan_was_accepted:
            digest.approve_plan()
            if self.state in ("interrupted", None):
                self.state = "finished"
        self._checks = digest.runs.latest()

    def markdown(self, max_bytes: int = DEFAULT_BYTES) -> str:
        lines = header(self._thread, self.state, self.directory, self._conversation.successor)
        opening = "".join(f"{one}\n" for one in lines)
        if size(opening) >= max_bytes:
            return clip(opening, max_bytes - 1) + "\n"
        return opening + self._body(max_bytes - size(opening))

    def as_json(self, max_bytes: int = DEFAULT_BYTES) -> dict[str, object]:
        facts, plan = self._conversation.facts, self._digest.plan
        return {
            "agent": self._conversation.agent.name,
            "sessionId": facts.session_id,
            "path": self._conversation.path,
            "cwd": self.directory,
            "gitBranch": facts.git_branch,
            "updatedAt": timestamp(facts.updated),
            "state": self.state,
            "resetsAt": timestamp(facts.resets_at) if facts.resets_at else None,
            "checks": [self._as_json(check) for check in self._checks],
            "planStatus": plan and plan.entry.verdict,
            "brief": self.markdown(max_bytes),
        }

    def _as_json(self, check: Check) -> dict[str, object]:
        result = check.result
        elsewhere = {} if result.path == self._conversation.path else {"inFile": result.path}
        command = start_of(result.command, LONGEST_COMMAND)
        return {"command": command, "outcome": check.outcome, "line": result.span[0], **elsewhere}

    def _start_reading(self, directory: str) -> Repository:
        inside = os.path.join(directory, "")
        edited = [path for path in self._digest.files if path.startswith(inside)]
        facts, env = self._conversation.facts, self._conversation.env
        return Repository(directory, facts.updated, edited, env)

    def _body(self, room: int) -> str:
        if self._repository:
            self._repository.wait()
        statements = Statements(self._digest)
        own_words, all_words = statements.usual_sizes(room)
        sections = Sections(self._thread, self._checks, self.directory, self._repository)
        # The sections are printed in this order. Each gets its share before any gets more.
        shares = {
            sections.refused_plan: 0.06,
            sections.plan: sections.outline_size() / room + 0.001,
            sections.earlier_plan: 0.04,
            sections.todos: 0.12,
            sections.answer: 0.18,
            sections.remark: 0.05,
            sections.reports: 0.1,
            sections.checks: 0.16,
            sections.calls: 0.06,
            sections.files: 0.12,
            sections.commits: 0.05,
            sections.repository: 0.1,
            sections.summary: 0.1,
        }
        # Room is given out in this order, which is that of importance to the next agent.
        allowances = [
            (statements.render, min(own_words, room // 2)),
            # However much the user said, a failing check shows, and each cut is named.
            (sections.checks, 2 * NOTE_BYTES),
            *((section, NOTE_BYTES) for section in shares if section != sections.calls),
            (sections.answer, 2 * NOTE_BYTES),
            # The user's words from earlier sessions may fill half of the brief before the rest.
            (statements.render, max(own_words, min(all_words, room // 2))),
            *((section, int(room * share)) for section, share in shares.items()),
            (statements.render, all_words),
            *(
                (section, room // 3)
                for section in (sections.answer, sections.files, statements.render)
            ),
            *((section, room) for section in (sections.plan, statements.render, *shares)),
        ]
        return fit([statements.render, *shares], allowances, room)
