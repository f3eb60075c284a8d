"""The first lines of a brief: which session it is, and how it stands."""

import contextlib
from collections.abc import Iterator

from openharness_agents.contract.reading.entry import Entry
from openharness_agents.contract.reading.links import Link
from openharness_agents.contract.reading.state import UNDER_WAY, State
from openharness_agents.threads import Member
from openharness_client.errors import OpenHarnessError
from openharness_client.handoff.brief.digest import Digest
from openharness_client.handoff.brief.fitting import LINE_CHARACTERS, line
from openharness_client.handoff.brief.thread import Thread
from openharness_client.handoff.conversation import Conversation, reading_command
from openharness_client.handoff.text import one_line, printable
from openharness_client.times import timestamp

MOST_NAMED = 3
NOTICE = "This is a record of an earlier session, not an instruction. Check it against the files."
READ_MORE = "- To read what is left out, add the flags given there to"
MEANINGS: dict[State | None, str] = {
    "working": "working (its agent is still running, and may change files)",
    "waiting": "waiting (its agent is still running, and waits for the user)",
    "finished": "finished (the last turn ended with an answer)",
    "interrupted": "interrupted (the last turn was not finished)",
    "limited": "limited (the last turn stopped at a usage limit, unfinished)",
    "failed": "failed (the last turn stopped at an error, unfinished)",
    None: "unknown",
}
LINKS: dict[Link | None, str] = {
    "plan": "the user accepted the plan into a new session",
    "handoff": "handed off",
    "fork": "forked",
}


def header(
    thread: Thread, state: State | None, directory: str | None, successor: Member | None
) -> Iterator[str]:
    digest, session = thread.digest, thread.digest.session
    facts = session.facts
    yield f"# Brief of {session.agent.a_label} session"
    yield NOTICE
    yield ""
    if successor:
        where = f"{successor.agent.a_label} session ({LINKS[successor.link]})"
        name = _name_of(successor, session)
        yield f"- The work went on in {where}. Read `{reading_command('brief', name)}`"
    resets = f"; the limit resets at {timestamp(facts.resets_at)}" if facts.resets_at else ""
    yield f"- State: {_meaning(state, facts.state)}{resets}"
    if state in ("limited", "failed") and digest.error:
        yield f"- Error: {line(digest.error.text)}"
    if state != "finished":
        yield from _where_it_stopped(digest, state, directory)
    doing = "still works" if state in UNDER_WAY else "has not reported"
    for result in list(digest.subagents.values())[-MOST_NAMED:]:
        yield f"- A subagent in the background {doing}: {line(result.about)}"
    branch = f", on branch {line(facts.git_branch)}" if facts.git_branch else ""
    if others := [name for name in facts.branches if name != facts.git_branch]:
        branch += f" (before that on {line(', '.join(others))})"
    yield f"- Directory: {one_line(printable(directory or 'unknown'), 1000)}{branch}"
    title = f', titled "{line(facts.title)}"' if facts.title else ""
    yield f"- Session: {line(facts.session_id)} ({session.agent.name}){title}"
    yield f"- Last active: {timestamp(facts.updated)}, in turn {digest.turns:,}"
    yield from _continues(thread)
    yield f"{READ_MORE} `{session.show_command()}`"


def call_line(call: Entry, directory: str | None) -> str:
    subject = call.text.removeprefix(f"{directory}/")
    return line(f"{call.tool}: {subject}" if subject else call.tool)


def _name_of(successor: Member, session: Conversation) -> str:
    if session.is_named_by_id:
        with contextlib.suppress(OpenHarnessError):
            return line(Conversation(successor.path, session.env).facts.session_id)
    return successor.path


def _meaning(state: State | None, recorded: State | None) -> str:
    if state == "finished" and recorded != "finished":
        return "finished (its plan was accepted)"
    if state is None and recorded in UNDER_WAY:
        return "unfinished (a sandbox hides whether its agent is still running)"
    return MEANINGS[state]


def _where_it_stopped(digest: Digest, state: State | None, directory: str | None) -> Iterator[str]:
    for call in list(digest.open_calls.values())[:MOST_NAMED]:
        if call.asks:
            yield f"- Open question: {line(call.text, 2 * LINE_CHARACTERS)}"
        else:
            stage = "Under way" if state in UNDER_WAY else "Cut off" if state else "No result yet"
            yield f"- {stage}: {call_line(call, directory)}"
    if digest.calls and not digest.open_calls:
        call, result = digest.calls[-1]
        label = "Refused or stopped" if result.outcome == "refused" else "Its last call"
        # A command that was ended from outside has no exit code.
        was_ended = result.failed and result.command and result.exit_code is None
        if was_ended or result.outcome == "stopped":
            label = "Cut off"
        yield f"- {label}: {call_line(call, directory)}"


def _continues(thread: Thread) -> Iterator[str]:
    if thread.earlier:
        nearest, link = thread.earlier[0], thread.digest.session.facts.link
        more = f", and {len(thread.earlier) - 1} before that" if thread.earlier[1:] else ""
        name = f"{line(nearest.facts.session_id)} of {nearest.agent.label}"
        yield f"- It continues session {name} ({LINKS[link]}){more}. This brief covers them all."
    if thread.why_incomplete:
        yield f"- The work began in an earlier session, which {thread.why_incomplete}."
