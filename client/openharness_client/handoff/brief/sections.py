"""The sections of a brief that tell what the agent did, and what has happened since."""

import functools
import os
import re
from collections.abc import Callable, Iterable

from openharness_agents.contract.reading.entry import Entry
from openharness_client.handoff.brief import fitting, prose
from openharness_client.handoff.brief.digest import ThreadEntry
from openharness_client.handoff.brief.fitting import excerpt, line, listing
from openharness_client.handoff.brief.header import call_line
from openharness_client.handoff.brief.thread import Thread
from openharness_client.handoff.checks.commands import steps_of
from openharness_client.handoff.checks.latest import Check
from openharness_client.handoff.checks.outcome import failure_in
from openharness_client.handoff.conversation import reading_command
from openharness_client.handoff.repository import SLACK_SECONDS, Repository
from openharness_client.handoff.text import one_line, printable

CLOSED = ("completed", "cancelled")
FAILURE_LINES = 12
FAILED_CALL_LINES = 3
REPORT_CHARACTERS = 2000
OUTPUT_CHARACTERS = 30_000
MOST_PATH_CHARACTERS = 400
MOST_CALLS = 5

_TODO_TOOLS = r"(?i)todo|task_?(?:create|update)|update_plan"


class Sections:
    """Each public method that takes `room` is a `fitting.Section`."""

    def __init__(
        self,
        thread: Thread,
        checks: list[Check],
        directory: str | None,
        repository: Repository | None,
    ) -> None:
        self._digest = digest = thread.digest
        self._earlier_sessions = {session.path: session for session in thread.earlier}
        self._checks, self._repository = checks, repository
        self._directory = directory
        self._inside = os.path.join(directory or "\0", "")
        latest, approved = digest.plan, digest.approved_plan
        in_force = latest if latest and latest.entry.verdict != "refused" else approved
        self._plan = in_force and self._written_plan(in_force)
        earlier = approved if approved is not in_force else None
        self._earlier_plan = earlier and self._written_plan(earlier)

    def outline_size(self) -> int:
        return self._plan.outline_size() if self._plan else 0

    def plan(self, room: int) -> str:
        return self._plan.render(room) if self._plan else ""

    def earlier_plan(self, room: int) -> str:
        """An approved plan that a later proposal has not yet replaced."""
        return self._earlier_plan.render(room) if self._earlier_plan else ""

    def refused_plan(self, room: int) -> str:
        if not (plan := self._digest.plan) or plan.entry.verdict != "refused":
            return ""
        title = line(plan.entry.text.lstrip("# \n")[:1000].partition("\n")[0], 80)
        opening = f"\n## Plan, refused by the user {self._when(plan)}\n"
        opening += f'"{title}" (`{self._flags(plan)}`). '
        if not plan.entry.reason:
            return fitting.if_it_fits(f"{opening}No reason was given.\n", room)
        return fitting.largest(
            lambda most: f'{opening}The reason: "{line(plan.entry.reason, most)}"\n',
            range(20, 300, 20),
            room,
        )

    def todos(self, room: int) -> str:
        if not (todos := self._digest.todos):
            return ""
        steps = [step for step in todos.entry.steps if step.status not in CLOSED]
        closed = len(todos.entry.steps) - len(steps)
        heading = f"Open items of its to-do list {self._when(todos)} ({closed} others are closed)"
        items = (f"- [{line(status)}] {line(text)}" for text, status in steps)
        return listing(heading, items, len(steps), self._flags(todos, by_turn=True), room)

    def answer(self, room: int) -> str:
        if not (answer := self._digest.answer):
            return ""
        heading = "Last answer"
        if (answer.session, answer.turn) != (self._digest.session, self._digest.turns):
            heading += f", {self._when(answer)}, before the last prompt"
        elif self._digest.remark or self._digest.called_after(answer.entry):
            heading += ", from the middle of the last turn"
        return excerpt(heading, answer.entry.text, self._flags(answer), room)

    def remark(self, room: int) -> str:
        remark = self._digest.remark
        return excerpt("Its last words", remark.text, "--turn -1", room) if remark else ""

    def reports(self, room: int) -> str:
        reports = self._digest.reports

        def render(characters: int) -> str:
            return "\n## What its subagents reported in the last turn\n" + "".join(
                f"- {line(one.about)}{' (failed)' if one.failed else ''}:\n"
                + fitting.shortened(one.text, characters, self._flags_of(one))
                for one in reports
            )

        lengths = range(fitting.SHORTEST_EXCERPT, REPORT_CHARACTERS if reports else 0, 20)
        return fitting.largest(render, lengths, room) or listing(
            "Subagents that reported in the last turn",
            (f"- {line(one.about)} (`{self._flags_of(one)}`)" for one in reports),
            len(reports),
            "--turn -1 --full",
            room,
        )

    def checks(self, room: int) -> str:
        heading, checks = "Checks, the latest run of each kind", self._checks

        def render(lines: int) -> str:
            return f"\n## {heading}\n" + "".join(f"{self._check(one, lines)}\n" for one in checks)

        failures_first = sorted(checks, key=lambda check: check.outcome != "failed")
        brief = (f"- {_verdict(one)}: {line(one.result.command, 40)}" for one in failures_first)
        whole = fitting.largest(render, range(0, FAILURE_LINES + 1 if checks else 0, 2), room)
        return whole or listing(heading, brief, len(checks), "--full", room)

    def calls(self, room: int) -> str:
        """Checks and to-do lists have their own sections. A repeated call is listed once."""
        results: dict[str, list[Entry]] = {}
        for call, result in reversed(self._digest.calls):
            if not (steps_of(result.command) or re.search(_TODO_TOOLS, call.tool)):
                results.setdefault(call_line(call, self._directory), []).append(result)
        shown = list(results.items())[:MOST_CALLS]
        items = [f"- {call}{_outcome(own[0], len(own))}" for call, own in shown]
        heading = "Last calls of the last turn, latest first"
        return listing(heading, items, len(items), "--turn -1", room)

    def files(self, room: int) -> str:
        files = self._digest.files
        items = (f"- {self._path(path)}" for path in sorted(files, key=files.__getitem__)[::-1])
        return listing("Files edited, latest first", items, len(files), "--full", room)

    def commits(self, room: int) -> str:
        digest = self._digest
        items = (f"- {one.id[:12]} {line(one.text)}" for one in reversed(digest.commits))
        return listing("Commits made, latest first", items, digest.commit_count, "--full", room)

    def repository(self, room: int) -> str:
        if not (now := self._repository):
            return ""
        lists: dict[str, tuple[list[str], Callable[[str], str]]] = {
            "Uncommitted": (now.uncommitted, self._path),
            "Commits made since": (now.commits, line),
            "Its files that have changed or gone since": (now.changed, self._path),
        }
        clean = "" if now.uncommitted else ", with nothing uncommitted"
        state = line(now.problem or f"On branch {now.branch}{clean}.")

        def render(most: int) -> str:
            text = f"\n## The repository now\n- {state}\n"
            for title, (items, shown) in lists.items():
                if items:
                    text += f"- {title} ({len(items):,}):\n"
                    text += "".join(f"  - {shown(one)}\n" for one in items[:most])
            is_cut = any(len(items) > most for items, _ in lists.values())
            return f"{text}[the rest is left out: ask git]\n" if is_cut else text

        return fitting.largest(render, range(room // 8), room)

    def summary(self, room: int) -> str:
        summary = self._digest.summary
        if not (summary and self._pending):
            return ""
        heading = f"From its own summary {self._when(summary)}; later work may have outdated it"
        return excerpt(heading, self._pending, self._flags(summary), room)

    @functools.cached_property
    def _pending(self) -> str:
        summary = self._digest.summary
        return prose.pending_and_asked(summary.entry.text) if summary else ""

    def _written_plan(self, plan: ThreadEntry) -> prose.Plan:
        status = "approved by the user" if plan.entry.verdict == "approved" else "proposed"
        heading = f"Plan, {status} {self._when(plan)}"
        if plan.entry.verdict == "proposed":
            heading += "; it has no verdict"
        return prose.Plan(heading, plan.entry.text, self._flags(plan))

    def _check(self, check: Check, lines: int) -> str:
        result = check.result
        notes = [f"`{self._flags_of(result)}`"]
        if result.outcome == "running":
            notes.append("it had not ended")
        if check.failed_before:
            notes.append(f"an earlier run failed: `{self._flags_of(check.failed_before)}`")
        notes.append(f"files edited after it: {len(self._edited_after(check)) or 'none'}")
        text = f"- {_verdict(check)}: {line(result.command)} ({'; '.join(notes)})"
        if lines and check.outcome == "failed":
            text += _indented(failure_in(fitting.end_of(result.text, OUTPUT_CHARACTERS), lines))
        return text

    def _edited_after(self, check: Check) -> set[str]:
        """What a shell command or the user changed shows only in the uncommitted files' times."""
        edited = {path for path, moment in self._digest.files.items() if moment > check.moment}
        if self._repository and (ended := check.result.at):
            times = self._repository.write_times
            edited |= {path for path, time in times.items() if time > ended + SLACK_SECONDS}
        return edited

    def _path(self, path: str) -> str:
        return one_line(printable(path.removeprefix(self._inside)), MOST_PATH_CHARACTERS)

    def _when(self, item: ThreadEntry) -> str:
        is_own = item.session is self._digest.session
        return f"in turn {item.turn}" if is_own else "in an earlier session"

    def _flags(self, item: ThreadEntry, by_turn: bool = False) -> str:
        """The flags with which `show` prints the entry; for another session, the whole command."""
        entry, session, turn = item.entry, item.session, item.turn
        flags = f"--turn {turn}" if by_turn and turn else session.flags_for(entry, turn)
        return flags if session is self._digest.session else f"{session.show_command()} {flags}"

    def _flags_of(self, entry: Entry) -> str:
        flags = f"--line {entry.span[0]}"
        if entry.path == self._digest.session.path:
            return flags
        earlier = self._earlier_sessions.get(entry.path)
        return f"{reading_command('show', earlier.name if earlier else entry.path)} {flags}"


def _verdict(check: Check) -> str:
    outcome = "FAILED" if check.outcome == "failed" else check.outcome
    return f"{' and '.join(check.kinds)} {outcome}"


def _outcome(last: Entry, times: int) -> str:
    """Success is not stated, since an exit status of 0 may hide a failure."""
    if last.outcome == "ok":
        return f" ({times} times)" if times > 1 else ""
    repeats = f"{times} times; the last " if times > 1 else ""
    code = f", exit {last.exit_code}" if last.exit_code else ""
    return f" ({repeats}{last.outcome}{code}){_indented(_cause(last)) if last.failed else ''}"


def _cause(failure: Entry) -> list[str]:
    """A command gives the cause last. Any other tool gives it first, and may then quote code."""
    part = fitting.end_of if failure.command else fitting.start_of
    lines = [one for one in part(failure.text, 1000).split("\n") if one.strip()]
    return lines[-FAILED_CALL_LINES:] if failure.command else lines[:FAILED_CALL_LINES]


def _indented(lines: Iterable[str]) -> str:
    return "".join(f"\n  > {one_line(one, fitting.LINE_CHARACTERS)}" for one in lines)
