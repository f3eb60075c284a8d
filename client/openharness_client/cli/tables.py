"""Sessions as people read them."""

import os

from openharness_agents import AGENTS
from openharness_client.cli import snippets
from openharness_client.cli.output import on_host, print_table, relative_time, tilde
from openharness_client.results import Session, Spending

AGENT_STYLES = {name: agent.colour for name, agent in AGENTS.items()}
# An id is never cut, so other columns are left out to make room for one longer than this.
LONG_ID = 16
STATE_STYLES = {"working": "green", "waiting": "bold yellow", "limited": "red", "failed": "red"}
STATE_STYLES |= {"overlap": "bold red", "question": "yellow"}


def print_sessions(sessions: list[Session]) -> None:
    columns: dict[str, list[str]] = {
        "ID": [short_name(session) for session in sessions],
        "AGENT": [session["agent"] for session in sessions],
        "UPDATED": [relative_time(session["updatedAt"]) for session in sessions],
        "STATE": [session.get("state") or "-" for session in sessions],
        "EVIDENCE": [session.get("evidence", "") for session in sessions],
        "MSGS": [str(session["messages"]) for session in sessions],
        "WHERE": [where(session) for session in sessions],
        "TITLE": [caption(session) for session in sessions],
    }
    if not any(columns["EVIDENCE"]):
        del columns["EVIDENCE"]
    if set(columns["WHERE"]) == {"."}:
        del columns["WHERE"]
    rows = list(zip(*columns.values(), strict=True))
    styles = AGENT_STYLES | STATE_STYLES | {"UPDATED": "dim", "MSGS": "dim", "WHERE": "blue"}
    spare = ("MSGS", "WHERE", "UPDATED") if max(map(len, columns["ID"])) > LONG_ID else ("MSGS",)
    print_table(list(columns), rows, shrink=("WHERE", "TITLE"), spare=spare, styles=styles)


def short_name(session: Session) -> str:
    return on_host(session.get("host"), session.get("shortId", session["sessionId"]))


def project_name(session: Session) -> str:
    return os.path.basename(session.get("project") or session["cwd"] or "(unknown)") or "/"


def where(session: Session) -> str:
    cwd, project, relation = session["cwd"], session["matchedProject"], session["relation"]
    if not cwd:
        return "(unknown)"
    if relation == "exact":
        return "."
    if session.get("host"):
        return cwd
    if relation == "subdirectory" and project:
        return os.path.relpath(os.path.realpath(cwd), os.path.realpath(project))
    return f"{tilde(cwd)} ({relation})" if relation else tilde(cwd)


def counts_of(spending: Spending) -> tuple[int, int, int, int]:
    return (
        spending["inputTokens"],
        spending["outputTokens"],
        spending["cacheReadTokens"],
        spending["cacheWriteTokens"],
    )


def short_count(count: int) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "K")):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def dollars(spending: Spending) -> str:
    """The cost, followed by a plus if some of the models have no price."""
    cost = spending["costUsd"]
    if cost is None:
        return "no price"
    amount = f"${cost:,.2f}" if cost >= 0.01 or not cost else f"${cost:.4f}"
    return f"{amount}+" if spending["unpricedModels"] else amount


def caption(session: Session) -> str:
    text = session["title"] or ""
    if not text and (prompt := session.get("firstPrompt")):
        text = snippets.text_at(session, prompt)
    marks = {
        "subagent": session["subagent"],
        "archived": session["archived"],
        f"job {session['jobId']}": session["jobId"],
    }
    return "".join(f"[{mark}] " for mark, applies in marks.items() if applies) + text
