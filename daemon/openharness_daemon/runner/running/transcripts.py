"""What a teammate's session adds to its event stream. One that cannot be read stops no job."""

import contextlib
import logging
import os
from collections.abc import Iterator

from openharness_agents.contract.entry import Entry
from openharness_agents.contract.progress import CommandEnd
from openharness_client.handoff.brief import Brief
from openharness_client.handoff.conversation import Conversation
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Attempt, Member

log = logging.getLogger(__name__)


def consult(ledger: JobLedger, member: Member, attempt: Attempt) -> None:
    """The stream may lack a subagent's edits, tokens, cost, and all that came after a crash."""
    if not member.session_id:
        return
    catalog, roots = ledger.catalog, ledger.job.roots
    with _reading(member):
        written = catalog.files_written(member.session_id, roots)
        attempt.edited = sorted({*attempt.edited, *map(os.path.realpath, written)})
        if not (session := catalog.find(member.session_id, roots)):
            return
        member.session_path = session["path"]
        if member.failure == "limit":
            member.resets_at = member.resets_at or session["resetsAt"]
        if not member.latest_cost():
            spent = catalog.spent(member.session_id, roots)
            before = sum(past.tokens or 0 for past in member.history)
            if (member.tokens or 0) == before:
                cached = spent["cacheReadTokens"] + spent["cacheWriteTokens"]
                own = spent["inputTokens"] + spent["outputTokens"] + cached
                member.tokens = before + own or None
            if spent["costUsd"] is not None:
                member.add_cost(spent["costUsd"])
            if ledger.job.options.max_cost is not None:
                for model in spent["unpricedModels"]:
                    ledger.warn(f"no price is known for {model}, so --max-cost does not count it")


def brief(ledger: JobLedger, member: Member) -> str | None:
    """It is transcript text, so it goes to the next agent and is never stored."""
    with _reading(member):
        if conversation := _conversation(ledger, member):
            return Brief(conversation).markdown()
    return None


def commands(ledger: JobLedger, member: Member) -> list[CommandEnd]:
    def ends(results: Iterator[Entry]) -> list[CommandEnd]:
        return [CommandEnd(r.command, r.exit_code if r.failed else 0) for r in results if r.command]

    with _reading(member):
        if conversation := _conversation(ledger, member):
            return conversation.fold({"result"}, ends)
    return []


def _conversation(ledger: JobLedger, member: Member) -> Conversation | None:
    session = member.session_id and ledger.catalog.find(member.session_id, ledger.job.roots)
    return Conversation(session["path"], ledger.env) if session else None


@contextlib.contextmanager
def _reading(member: Member) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("the session %s of %s cannot be read", member.session_id, member.key)
