"""What a teammate's session adds to its event stream."""

import logging
import os

from openharness_daemon.runner.job.ledger import Ledger
from openharness_daemon.runner.job.records import Attempt, Member

log = logging.getLogger(__name__)


def consult(ledger: Ledger, member: Member, attempt: Attempt) -> None:
    """The event stream may lack a subagent's edits, and all that came after a crash."""
    if not member.session_id:
        return
    try:
        session = ledger.catalog.find(member.session_id, ledger.job.roots)
        written = ledger.catalog.files_written(member.session_id, ledger.job.roots)
    except Exception:
        log.exception("the transcript of %s in job %s cannot be read", member.key, ledger.job.id)
        return
    member.session_path = session["path"] if session else None
    if session and member.failure == "limit":
        member.resets_at = member.resets_at or session.get("resetsAt")
    attempt.edited = sorted({*attempt.edited, *map(os.path.realpath, written)})
