"""One thread of a recap."""

import functools
from collections.abc import Callable, Iterator
from datetime import datetime

from openharness_agents.contract.reading.entry import EntryKind
from openharness_agents.contract.reading.questions import closing_question
from openharness_agents.contract.reading.state import UNDER_WAY
from openharness_agents.dialogs import PLAN_QUESTION
from openharness_client.errors import OpenHarnessError
from openharness_client.handoff.brief.digest import Digest
from openharness_client.handoff.brief.fitting import end_of, line, start_of
from openharness_client.handoff.conversation import Conversation
from openharness_client.handoff.text import gist
from openharness_client.results import Session, Thread

# These are the levels of detail. OUTCOME adds the last answer, and SHORT and FULL add decisions
# and commits.
ABSENT, LISTED, OUTCOME, SHORT, FULL = range(5)
KINDS: frozenset[EntryKind] = frozenset(("prompt", "reply", "answer", "commit", "plan", "error"))
CHARACTERS = {LISTED: 60, OUTCOME: 60, SHORT: 120, FULL: 240}
OUTCOME_CHARACTERS = 70
MOST_NAMED = {SHORT: 2, FULL: 5}
MOST_SESSIONS = 20


class Item:
    def __init__(
        self,
        thread: Thread,
        opened: Callable[[Session], Conversation],
        caption: Callable[[Session], str],
    ) -> None:
        self.thread, self._opened, self._caption = thread, opened, caption
        self.last, self.detail = thread["sessions"][-1], ABSENT
        job, states = thread["job"], [session["state"] for session in thread["sessions"]]
        is_busy = (
            job["state"] in ("queued", "running") if job else any(s in UNDER_WAY for s in states)
        )
        self.is_open = is_busy or bool(thread["reason"])
        self.names_agents = True
        self.has_changed_files = bool(thread["filesEdited"] or thread["commits"])
        self.branch = thread["branch"] or "(no branch recorded)"
        self.agents = list(dict.fromkeys(session["agent"] for session in thread["sessions"]))

    @functools.cached_property
    def headings(self) -> tuple[str, str]:
        """The heading of the item's section, and that of its branch within the section."""
        section = "Open" if self.is_open else "Closed"
        return f"\n## {section}\n", f"### {line(self.branch, 80)}\n"

    def text(self, detail: int) -> str:
        job, first = self.thread["job"], self.thread["sessions"][0]
        digest = self._digest if detail >= SHORT and not job else None
        said = digest.first_statement if digest else None
        if job:
            asked = job["task"]
        elif said:
            asked = said.entry.text
        else:
            asked = self._caption(first)
        lines = [f"- {self._facts()}: {_quoted(asked, CHARACTERS[detail])}"]
        if digest:
            lines += self._details(digest, CHARACTERS[detail], MOST_NAMED[detail])
        elif detail >= SHORT and not job:
            lines.append("Its file cannot be read.")
        elif detail == OUTCOME and not job and self._outcome:
            lines.append(self._outcome)
        return "\n  ".join(lines) + "\n"

    def as_json(self) -> dict[str, object]:
        thread = self.thread
        return {
            "sessionIds": [session["sessionId"] for session in thread["sessions"]],
            "jobId": thread["job"] and thread["job"]["id"],
            "agents": self.agents,
            "updatedAt": self.last["updatedAt"],
            "state": (thread["job"] or self.last)["state"],
            "open": self.is_open,
            "reason": thread["reason"],
            "branch": thread["branch"],
            "filesEdited": thread["filesEdited"],
            "commits": len(thread["commits"]),
            "costUsd": thread["costUsd"],
        }

    def _facts(self) -> str:
        thread, job = self.thread, self.thread["job"]
        name = f"job {job['id']}" if job else self.last.get("shortId", self.last["sessionId"])
        day = datetime.fromisoformat(self.last["updatedAt"]).astimezone()
        state = "asks you" if thread["reason"] == "question" else (job or self.last)["state"]
        facts = [
            f"{line(name)} {day:%b} {day.day}",
            "+".join(self.agents) if self.names_agents else "",
            state if state != "finished" else "",
            job and job["failure"],
            job and job["held"] and "held",
            thread["filesEdited"] and counted(thread["filesEdited"], "file"),
            thread["commits"] and counted(len(thread["commits"]), "commit"),
            thread["costUsd"] and f"${thread['costUsd']:,.2f}",
        ]
        return ", ".join(str(fact) for fact in facts if fact)

    @functools.cached_property
    def _digest(self) -> Digest | None:
        """None if a file has gone or become unreadable since the daemon saw it."""
        first, *others = self.thread["sessions"]
        whole = None
        try:
            for session in (first, *others[-MOST_SESSIONS:]):
                conversation = self._opened(session)
                digest = conversation.fold(KINDS, functools.partial(Digest, conversation))
                if whole:
                    digest.add_earlier(whole)
                whole = digest
        except OpenHarnessError:
            return None
        return whole

    @functools.cached_property
    def _outcome(self) -> str:
        """The line that tells how the thread ended. Only the file's end is read for it."""
        try:
            end = self._opened(self.last).from_last({"prompt", "answer"}, KINDS)
        except OpenHarnessError:
            return ""
        if not end or end[0].kind != "answer":
            return ""
        label, text = "Ended" if self.last["state"] == "finished" else "Last said", end[0].text
        if self.thread["reason"] == "question" and (asked := closing_question(end_of(text, 2000))):
            label, text = "It asks", asked
        return f"{label}: {_quoted(text, OUTCOME_CHARACTERS)}"

    def _details(self, digest: Digest, characters: int, most: int) -> Iterator[str]:
        # A fork repeats the history of its original.
        replies = {one.entry.text: one for one in digest.statements if one.entry.kind == "reply"}
        for reply in list(replies.values())[-most:]:
            about = reply.entry.about.removeprefix(f"{reply.session.directory}/")
            topic = "the plan" if about == PLAN_QUESTION else _quoted(about, characters // 2)
            label = f"Decided, on {topic}" if about else "Added"
            yield f"{label}: {_quoted(reply.entry.text, characters)}"
        plan, first = digest.approved_plan, digest.first_statement
        if plan and not (first and plan.entry.text in first.entry.text):
            yield f"Approved the plan: {_title(plan.entry.text, characters)}"
        yield from self._ending(digest, characters)
        latest = digest.plan
        if latest and latest.entry.verdict == "proposed" and latest.turn == digest.turns:
            yield f"It proposes the plan: {_title(latest.entry.text, characters)}"
        own = set(self.thread["commits"])
        commits = list({one.id: one for one in digest.commits if one.id in own}.values())
        if commits:
            named = (f"{one.id[:7]} {line(one.text, characters // 2)}" for one in commits[-most:])
            yield f"Commits: {'…; ' if len(commits) > most else ''}{'; '.join(named)}"

    def _ending(self, digest: Digest, characters: int) -> Iterator[str]:
        state = self.last["state"]
        prompts = [one for one in digest.statements if one.entry.kind == "prompt"]
        answer = digest.remark or (digest.answer and digest.answer.entry)
        if len(prompts) > 1:
            length = characters if self.is_open else characters // 2
            yield f"Last of {len(prompts)} prompts: {_quoted(prompts[-1].entry.text, length)}"
        if state in ("limited", "failed") and digest.error:
            yield f"Error: {_quoted(digest.error.text, characters)}"
        elif answer and state == "finished":
            question = closing_question(end_of(answer.text, 2000))
            if rest := answer.text.rstrip().removesuffix(question).rstrip():
                yield f"Ended: {_quoted(rest, characters)}"
            if question:
                yield f"It asks: {_quoted(question, 2 * characters)}"
        elif answer and not (prompts and (prompts[-1].entry.at or 0) > (answer.at or 0)):
            yield f"Last said: {_quoted(answer.text, characters)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _title(plan: str, characters: int) -> str:
    return _quoted(start_of(plan, characters).partition("\n")[0], characters)


def _quoted(text: str, characters: int) -> str:
    """The text in quotes on one line, so that it cannot pass for a part of the recap."""
    return f'"{line(gist(start_of(text, 8 * characters)), characters)}"'
