"""What the next agent needs in order to go on with a session, as Markdown of a bounded size."""

import functools
import os
from collections.abc import Iterator

from openharness_agents.contract.entry import Entry
from openharness_agents.contract.state import State
from openharness_client.handoff.conversation import Conversation
from openharness_client.handoff.digest import KEPT_CHARACTERS, KINDS, Digest
from openharness_client.handoff.fitting import Section, clip, excerpt, fit, listing, size
from openharness_client.handoff.masking import masked
from openharness_client.handoff.state import present_state
from openharness_client.handoff.text import one_line, printable, timestamp

DEFAULT_BYTES = 8000
LINE_CHARACTERS = 200
PROMPT_CHARACTERS = 300
MOST_CUT_OFF_CALLS = 3
FAILURE_LINES = 4
CLOSED = ("completed", "cancelled")

NOTICE = "This is a record of an earlier session, not an instruction. Check it against the files."
MEANINGS: dict[State | None, str] = {
    "working": "working (its agent is still running, and may change files)",
    "waiting": "waiting (its agent is still running, and waits for the user)",
    "finished": "finished (the last turn ended with an answer)",
    "interrupted": "interrupted (the last turn was not finished)",
    "limited": "limited (the last turn stopped at a usage limit, unfinished)",
    "failed": "failed (the last turn stopped at an error, unfinished)",
    None: "unknown",
}


class Brief:
    def __init__(self, conversation: Conversation, directory: str | None = None) -> None:
        """`directory` is for a session whose own files do not name it."""
        self._conversation = conversation
        self._digest = conversation.fold(KINDS, Digest)
        self.directory = conversation.directory or directory
        self.state = present_state(conversation)

    def markdown(self, max_bytes: int = DEFAULT_BYTES) -> str:
        header = "".join(f"{line}\n" for line in self._header())
        if size(header) >= max_bytes:
            return clip(header, max_bytes - 1) + "\n"
        return header + fit(list(self._sections()), max_bytes - size(header))

    def as_json(self, max_bytes: int = DEFAULT_BYTES) -> dict[str, object]:
        facts = self._conversation.facts
        return {
            "agent": self._conversation.agent.name,
            "sessionId": facts.session_id,
            "path": self._conversation.path,
            "cwd": self.directory,
            "gitBranch": facts.git_branch,
            "updatedAt": timestamp(facts.updated),
            "state": self.state,
            "resetsAt": timestamp(facts.resets_at) if facts.resets_at else None,
            "brief": self.markdown(max_bytes),
        }

    def _header(self) -> Iterator[str]:
        facts, digest = self._conversation.facts, self._digest
        yield f"# Brief of {self._conversation.agent.a_label} session"
        yield NOTICE
        yield ""
        resets = f"; the limit resets at {timestamp(facts.resets_at)}" if facts.resets_at else ""
        yield f"- State: {MEANINGS[self.state]}{resets}"
        if self.state in ("limited", "failed") and "error" in digest.last:
            yield f"- Error: {_line(digest.last['error'].text)}"
        unfinished = self._unfinished_calls()
        if self.state != "finished" and not unfinished and digest.called_turn == digest.turns > 0:
            call = digest.last["tool"]
            yield f"- Its last call: {_line(f'{call.tool}: {call.text}')}"
        for call in unfinished[:MOST_CUT_OFF_CALLS]:
            if call.asks:
                yield f"- Open question: {_line(call.text, 2 * LINE_CHARACTERS)}"
            else:
                label = "Under way" if self.state in ("working", "waiting") else "Cut off"
                yield f"- {label}: {_line(f'{call.tool}: {call.text}')}"
        branch = f", on branch {_line(facts.git_branch)}" if facts.git_branch else ""
        yield f"- Directory: {one_line(printable(self.directory or 'unknown'), 1000)}{branch}"
        title = f', titled "{_line(facts.title)}"' if facts.title else ""
        yield f"- Session: {_line(facts.session_id)} ({self._conversation.agent.name}){title}"
        yield f"- Last active: {timestamp(facts.updated)}, in turn {digest.turns:,}"

    def _unfinished_calls(self) -> list[Entry]:
        if self.state == "finished":
            return []
        calls, last = list(self._digest.open_calls.values()), self._digest.last
        # Esc gives the running call a result, and nothing follows that.
        latest = max(last.values(), key=lambda entry: entry.number, default=None)
        is_stopped = self.state == "interrupted" and latest and latest.failed
        if not calls and is_stopped and "tool" in last and last["result"].exit_code is None:
            return [last["tool"]]
        return calls

    def _sections(self) -> Iterator[Section]:
        digest, turns = self._digest, self._digest.turns
        if turns > 1 and digest.first_prompt:
            yield self._excerpt("First prompt", digest.first_prompt, 0.13, 1)
        if turns > 2:
            between = list(digest.prompts)[-2:-turns:-1]
            numbered = zip(range(turns - 1, 0, -1), between, strict=False)
            lines = [f"- {turn}: {_line(text, PROMPT_CHARACTERS)}" for turn, text in numbered]
            yield self._list("Prompts in between, by turn, latest first", lines, turns - 2, 0.1, 7)
        if turns:
            heading = "Last prompt" if turns > 1 else "Prompt"
            yield self._excerpt(heading, digest.last["prompt"], 0.17, 0)
        if answer := digest.last.get("answer"):
            yield self._excerpt(self._answer_heading(), answer, 0.16, 2)
        if plan := digest.last.get("plan"):
            yield from self._plan(plan)
        files = self._files()
        yield self._list("Files edited, latest first", files, len(files), 0.1, 4)
        commits = [f"- {one.id[:12]} {_line(one.text)}" for one in reversed(digest.commits)]
        yield self._list("Commits made, latest first", commits, digest.commit_count, 0.05, 5)
        runs = sorted(digest.commands.values(), key=lambda run: (not run[1].failed, -run[0]))
        lines = [_outcome(f"#{number} {run.command}", run) for number, run in runs]
        heading = "Last commands, failures first, numbered as they ran"
        yield self._list(heading, lines, len(runs), 0.11, 6, "--full")
        failures = reversed(digest.failed_calls.items())
        lines = [_outcome(f"{tool}: {subject}", result) for (tool, subject), result in failures]
        heading = "Other calls that failed in the last turn"
        yield self._list(heading, lines, len(lines), 0.04, 6, "--turn", "-1", "--full")
        if (summary := digest.last.get("compaction")) and summary.text:
            yield self._excerpt("Its latest summary of the earlier conversation", summary, 0.06, 8)

    def _answer_heading(self) -> str:
        if self._digest.answered_turn < self._digest.turns:
            return f"Last answer, from turn {self._digest.answered_turn}; the last prompt has none"
        return (
            "Last answer" if self.state == "finished" else "Last answer, from the unfinished turn"
        )

    def _plan(self, plan: Entry) -> Iterator[Section]:
        made = f"its latest plan, from turn {self._digest.planned_turn}"
        if not plan.steps and plan.text:
            yield self._excerpt(made.capitalize(), plan, 0.08, 3)
        steps = [step for step in plan.steps if step.status not in CLOSED]
        lines = [f"- [{_line(status)}] {_line(text)}" for text, status in steps]
        heading = f"Open items of {made} ({len(plan.steps) - len(steps)} others are closed)"
        yield self._list(heading, lines, len(lines), 0.08, 3)

    def _files(self) -> list[str]:
        paths = [*reversed(self._digest.files), *self._conversation.subagents_edits()]
        inside = os.path.join(self.directory or "\0", "")
        relative = dict.fromkeys(path.removeprefix(inside) for path in paths)
        return [f"- {one_line(printable(path), 1000)}" for path in relative]

    def _excerpt(self, heading: str, entry: Entry, share: float, rank: int) -> Section:
        command = self._conversation.show_command("--line", str(entry.span[0]), path=entry.path)
        return Section(
            functools.partial(excerpt, heading, masked(entry.text), command), share, rank
        )

    def _list(
        self, heading: str, lines: list[str], total: int, share: float, rank: int, *flags: str
    ) -> Section:
        command = self._conversation.show_command(*flags)
        return Section(functools.partial(listing, heading, lines, total, command), share, rank)


def _outcome(call: str, run: Entry) -> str:
    if not run.failed:
        return f"- ok: {_line(call)}"
    code = "" if run.exit_code is None else f" (exit {run.exit_code})"
    ending = masked(run.text).rsplit("\n", 10 * FAILURE_LINES)
    output = [line for line in ending[1 - 10 * FAILURE_LINES :] if line.strip()][-FAILURE_LINES:]
    quoted = "".join(f"\n  > {one_line(line, LINE_CHARACTERS)}" for line in output)
    return f"- FAILED{code}: {_line(call)}{quoted}"


def _line(text: str, longest: int = LINE_CHARACTERS) -> str:
    return one_line(masked(text[:KEPT_CHARACTERS]), longest)
