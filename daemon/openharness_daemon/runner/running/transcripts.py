"""Reads from a teammate's session what its event stream lacks.

A session that cannot be read is logged, and stops no job.
"""

import contextlib
import logging
import os
from collections.abc import Iterator, Mapping
from datetime import datetime

from openharness_agents.contract.launching.progress import CommandEnd
from openharness_agents.contract.reading.entry import Entry
from openharness_client.handoff.brief import Brief
from openharness_client.handoff.conversation import Conversation
from openharness_client.results import Session
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.runner.job.recorder import Recorder
from openharness_daemon.runner.job.records import Attempt, Teammate
from openharness_daemon.runner.planning import prompt

log = logging.getLogger(__name__)


class Transcripts:
    def __init__(self, catalog: Catalog, recorder: Recorder, env: Mapping[str, str]) -> None:
        self._catalog, self._recorder, self._job, self._env = catalog, recorder, recorder.job, env

    def link_to_job(self, agent: str, session_id: str) -> None:
        self._catalog.history.remember_job_session(agent, session_id, self._job.id)

    def complete(self, teammate: Teammate, attempt: Attempt) -> None:
        """Add what the stream can miss: subagents' edits, usage, and all that followed a crash."""
        if not (session_id := teammate.session_id):
            return
        with _reading(session_id):
            written = self._catalog.files_written(session_id, self._job.roots)
            attempt.edited = sorted({*attempt.edited, *map(os.path.realpath, written)})
            if session := self._find(session_id):
                teammate.session_path = session["path"]
                if not teammate.latest_cost():
                    self._add_usage(teammate, session_id)

    def takeover(self, session_id: str | None, occasion: prompt.Occasion) -> str:
        """The session's brief for the next agent. It holds transcript text, so is never stored."""
        with _reading(session_id):
            if session := self._find(session_id):
                brief = Brief(Conversation(session["path"], self._env)).markdown()
                return prompt.takeover(session["agent"], session["path"], brief, occasion)
        return ""

    def reset_time(self, teammate: Teammate) -> float | None:
        """When the teammate's usage limit resets. Some agents write that only to their session."""
        with _reading(teammate.session_id):
            if not teammate.resets_at and (session := self._find(teammate.session_id)):
                teammate.resets_at = session["resetsAt"]
        if not teammate.resets_at:
            return None
        return datetime.fromisoformat(teammate.resets_at).timestamp()

    def commands(self, teammate: Teammate) -> list[CommandEnd]:
        def ends(results: Iterator[Entry]) -> list[CommandEnd]:
            ended = (r for r in results if r.command and r.outcome in ("ok", "failed"))
            return [CommandEnd(r.command, r.exit_code if r.failed else 0) for r in ended]

        with _reading(teammate.session_id):
            if session := self._find(teammate.session_id):
                return Conversation(session["path"], self._env).fold({"result"}, ends)
        return []

    def _find(self, session_id: str | None) -> Session | None:
        return self._catalog.find(session_id, self._job.roots) if session_id else None

    def _add_usage(self, teammate: Teammate, session_id: str) -> None:
        spent = self._catalog.spent(session_id, self._job.roots)
        before = sum(past.tokens or 0 for past in teammate.history)
        if (teammate.tokens or 0) == before:
            cached = spent["cacheReadTokens"] + spent["cacheWriteTokens"]
            own = spent["inputTokens"] + spent["outputTokens"] + cached
            teammate.tokens = (before + own) or None
        if spent["costUsd"] is not None:
            teammate.add_cost(spent["costUsd"])
        if self._job.options.max_cost is not None:
            unknown = [f"the work of {teammate.name}"] if spent["costUsd"] is None else []
            for model in spent["unpricedModels"] or unknown:
                self._recorder.warn(
                    f"no price is known for {model}, so --max-cost does not count it"
                )


@contextlib.contextmanager
def _reading(session_id: str | None) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("the session %s cannot be read", session_id)
