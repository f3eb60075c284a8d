"""What a teammate's session adds to its event stream. One that cannot be read stops no job."""

import contextlib
import logging
import os
from collections.abc import Iterator
from datetime import datetime

from openharness_agents.contract.entry import Entry
from openharness_agents.contract.progress import CommandEnd
from openharness_client.handoff.brief import Brief
from openharness_client.handoff.conversation import Conversation
from openharness_daemon.runner.job.context import JobContext
from openharness_daemon.runner.job.records import Attempt, Teammate
from openharness_daemon.runner.planning import prompt

log = logging.getLogger(__name__)


def consult(context: JobContext, teammate: Teammate, attempt: Attempt) -> None:
    """The stream may lack a subagent's edits, tokens, cost, and all that came after a crash."""
    if not teammate.session_id:
        return
    catalog, roots = context.catalog, context.job.roots
    with _reading(teammate.session_id):
        written = catalog.files_written(teammate.session_id, roots)
        attempt.edited = sorted({*attempt.edited, *map(os.path.realpath, written)})
        if not (session := catalog.find(teammate.session_id, roots)):
            return
        teammate.session_path = session["path"]
        if not teammate.latest_cost():
            spent = catalog.spent(teammate.session_id, roots)
            before = sum(past.tokens or 0 for past in teammate.history)
            if (teammate.tokens or 0) == before:
                cached = spent["cacheReadTokens"] + spent["cacheWriteTokens"]
                own = spent["inputTokens"] + spent["outputTokens"] + cached
                teammate.tokens = before + own or None
            if spent["costUsd"] is not None:
                teammate.add_cost(spent["costUsd"])
            if context.job.options.max_cost is not None:
                unknown = [f"the work of {teammate.name}"] if spent["costUsd"] is None else []
                for model in spent["unpricedModels"] or unknown:
                    context.warn(f"no price is known for {model}, so --max-cost does not count it")


def takeover(context: JobContext, session_id: str | None, occasion: prompt.Occasion) -> str:
    """It holds transcript text, so it goes to the next agent and is never stored."""
    with _reading(session_id):
        if session := session_id and context.catalog.find(session_id, context.job.roots):
            brief = Brief(Conversation(session["path"], context.env)).markdown()
            return prompt.takeover(session["agent"], session["path"], brief, occasion)
    return ""


def reset_time(context: JobContext, teammate: Teammate) -> float | None:
    """When the limit that has just stopped it is lifted. Some agents tell only their session."""
    with _reading(teammate.session_id):
        session_id, roots = teammate.session_id, context.job.roots
        if not teammate.resets_at and (
            session := session_id and context.catalog.find(session_id, roots)
        ):
            teammate.resets_at = session["resetsAt"]
    return datetime.fromisoformat(teammate.resets_at).timestamp() if teammate.resets_at else None


def commands(context: JobContext, teammate: Teammate) -> list[CommandEnd]:
    def ends(results: Iterator[Entry]) -> list[CommandEnd]:
        ended = (r for r in results if r.command and r.outcome in ("ok", "failed"))
        return [CommandEnd(r.command, r.exit_code if r.failed else 0) for r in ended]

    with _reading(teammate.session_id):
        if conversation := _conversation(context, teammate):
            return conversation.fold({"result"}, ends)
    return []


def _conversation(context: JobContext, teammate: Teammate) -> Conversation | None:
    session = teammate.session_id and context.catalog.find(teammate.session_id, context.job.roots)
    return Conversation(session["path"], context.env) if session else None


@contextlib.contextmanager
def _reading(session_id: str | None) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("the session %s cannot be read", session_id)
