"""The client that `ohctl`'s commands use to ask for sessions."""

import sys
from collections.abc import Mapping
from typing import Any

from openharness_agents import ROOT_VARIABLES
from openharness_client import Client, OpenHarnessError
from openharness_client.cli.output import note, tilde, warn_once
from openharness_client.errors import DaemonFrozen
from openharness_client.handoff.masking import MASK, masked

CLEAR_LINE = "\r\x1b[K"
LISTINGS = (
    "sessions.list",
    "sessions.latest",
    "sessions.search",
    "sessions.recall",
    "projects.list",
    "usage.summary",
    "inbox.list",
    "threads.list",
)


class CommandClient(Client):
    """It shows progress, asks the other hosts, prints warnings and masks titles."""

    def __init__(self, *, all_hosts: bool = False, start: bool = True) -> None:
        super().__init__(start=start, on_wait=self._show_progress if sys.stderr.isatty() else None)
        self._all_hosts, self._progress_shown = all_hosts, False

    def call(self, method: str, params: Mapping[str, object] | None = None) -> Any:
        try:
            if self._all_hosts:
                from openharness_client.wire.hosts import known, merge

                hosts = list(known.added_hosts(self.state_dir).values())
                answer = merge.ask_all(
                    super().call, self.state_dir, hosts, method, params or {}, warn_once
                )
            else:
                answer = super().call(method, params)
        finally:
            if self._progress_shown:
                self._progress_shown = False
                print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
        if method in LISTINGS and self.on_warning:
            for line in self.format_warnings():
                self.on_warning(line)
        _mask_titles(answer)
        return answer

    def explain_nothing(self, what: str, advice: str) -> None:
        """Say where the daemon looked, since a missing or moved root is the usual cause."""
        status = self.daemon.status()
        note(f"No {what}. These directories were read:")
        for root in status["roots"]:
            state = "" if root["exists"] else "  (does not exist)"
            note(f"  {root['agent']:<12} {tilde(root['path'])}{state}")
        if status["unreadable"]:
            note(f"{status['unreadable']} files could not be read; `ohctl doctor` names them.")
        if not status["sessions"] and not status["indexing"]:
            advice = (
                "They hold no session at all. If an agent keeps its files elsewhere, "
                f"set the variable that moves them as you do for it: {', '.join(ROOT_VARIABLES)}."
            )
        note(advice)

    def _show_progress(self) -> None:
        try:
            with Client(start=False) as client:
                pending = client.daemon.status()["pendingFiles"]
        except DaemonFrozen:
            raise
        except OpenHarnessError:
            return
        self._progress_shown = True
        doing = f"Indexing: {pending:,} files to go…" if pending else "Reading sessions…"
        print(CLEAR_LINE + doing, end="", file=sys.stderr, flush=True)


def _mask_titles(answer: object) -> None:
    """An answer is a row or a list of rows, and a row is a session or holds some."""
    for row in answer if isinstance(answer, list) else [answer]:
        if isinstance(row, dict):
            mask_title(row)
            _mask_titles(row.get("session") or row.get("sessions"))


def mask_title(session: Any) -> None:
    """Agents make a title from a prompt, and an agent that runs `ohctl` sends it to its vendor."""
    title = session.get("title")
    if isinstance(title, str) and MASK in (text := masked(title)):
        session["title"] = text
