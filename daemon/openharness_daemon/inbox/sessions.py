"""The inbox's rows for sessions."""

import collections
import time

from openharness_agents import shell
from openharness_agents.contract.reading.state import UNDER_WAY
from openharness_client.results import InboxRow, Reason, Session
from openharness_client.times import timestamp
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.query.present import Presenter
from openharness_daemon.catalog.query.selection import Selection
from openharness_daemon.inbox.neighbours import Edit, was_continued

_REASONS: dict[str | None, Reason] = {
    "waiting": "waiting",
    "limited": "limited",
    "interrupted": "unfinished",
    "failed": "unfinished",
}


def reason_of(presenter: Presenter, row: Row) -> Reason | None:
    """Return why the session needs the user, if it does. A teammate is left to its job's row."""
    if row.archived or presenter.job_of(row):
        return None
    state = presenter.state_of(row)
    reason = "question" if state == "finished" and row.question else _REASONS.get(state)
    return None if reason and state not in UNDER_WAY and was_continued(presenter, row) else reason


def session_rows(selection: Selection, ended_since: float, display: bool) -> list[InboxRow]:
    """Return the sessions' rows. An agent that still waits counts however long ago it asked."""
    presenter, query = selection.presenter, selection.query
    chosen = dict.fromkeys(selection.store.unsettled(presenter.roots, query.since, ended_since))
    chosen |= dict.fromkeys(presenter.running.open_sessions(chosen))
    rows: list[InboxRow] = []
    for row in chosen:
        if query.project and not presenter.match_of(row):
            continue
        reason = reason_of(presenter, row)
        if not reason and row.updated >= ended_since and not presenter.job_of(row):
            reason = "finished" if presenter.state_of(row) == "finished" else None
        if reason and (reason == "waiting" or row.updated >= query.since):
            session = presenter.session(row, display)
            rows.append(
                _row(reason, row.updated, session, _command(presenter, row, reason, session))
            )
            if display and reason == "question" and row.question:
                line, offset, length = row.question
                rows[-1]["question"] = {"line": line, "offset": offset, "length": length}
    return rows


def overlap_rows(edits: list[Edit]) -> list[InboxRow]:
    """Return a row for each session, with the files that it shares, the last edited first."""
    by_session: dict[str, list[Edit]] = collections.defaultdict(list)
    for edit in sorted(edits, key=lambda edit: (-edit.at, edit.file)):
        by_session[edit.session["sessionId"]].append(edit)
    rows = []
    for own in by_session.values():
        command = shell.join(["ohctl", "sessions", "--running", "--file", own[0].file])
        rows.append(_row("overlap", own[0].at, own[0].session, command))
        rows[-1]["files"] = [edit.file.encode(errors="replace").decode() for edit in own]
    return rows


def add_first_prompts(catalog: Catalog, presenter: Presenter, sessions: list[Session]) -> None:
    """Add `firstPrompt` to the sessions. This reads their files, so hold no lock."""
    rows = ((presenter.row_with_id(session["sessionId"]), session) for session in sessions)
    catalog.presented(lambda: [(row, session) for row, session in rows if row])


def _row(reason: Reason, at: float, session: Session, command: str) -> InboxRow:
    return {
        "reason": reason,
        "at": timestamp(at),
        "session": session,
        "job": None,
        "files": None,
        "command": command,
    }


def _command(presenter: Presenter, row: Row, reason: Reason, session: Session) -> str:
    name = shell.quote(session.get("shortId", row.session_id))
    if reason == "limited" and not (row.resets_at and row.resets_at < time.time()):
        others = [root.agent for root in presenter.roots if root.agent.name != session["agent"]]
        in_use = [root.agent for root in presenter.roots if root.workdirs and root.agent in others]
        return f"ohctl handoff {name} --to {[*in_use, *others][0].command}"
    # To resume a session that an agent has open would put two agents on it.
    is_open = presenter.running.holds(row)
    return f"ohctl {'show' if is_open or reason == 'finished' else 'resume'} {name}"
