"""The inbox's rows as people read them."""

import os

from openharness_agents.contract.reading.questions import closing_question
from openharness_client.cli import snippets, tables
from openharness_client.cli.output import fitted, on_host, relative_time, sanitized, styled
from openharness_client.handoff.masking import masked
from openharness_client.handoff.text import gist, one_line
from openharness_client.results import InboxRow

REASON_WIDTH = 12
LONGEST_TITLE = 100
LONGEST_QUESTION = 240
LONGEST_BRANCH = 40
MOST_FILES = 3


def print_rows(rows: list[InboxRow]) -> None:
    """The command is never cut, since it is there to be pasted."""
    indent = " " * REASON_WIDTH
    for row in rows:
        reason = sanitized(row["reason"]).ljust(REASON_WIDTH)
        about = sanitized(f"{who(row)}, {relative_time(row['at'])}")
        style = tables.STATE_STYLES.get(row["reason"], "bold")
        print(styled(reason, style) + fitted(about, REASON_WIDTH))
        for text in filter(None, (one_line(gist(_title(row)), LONGEST_TITLE), _detail(row))):
            print(indent + fitted(sanitized(text), REASON_WIDTH))
        print(indent + styled(sanitized(row["command"]), "dim"), flush=True)


def who(row: InboxRow) -> str:
    session, job, host = row["session"], row["job"], row.get("host")
    if job:
        return f"job {on_host(host, job['id'])} in {os.path.basename(job['project'])}"
    if not session:
        return ""
    branch = f" ({one_line(name, LONGEST_BRANCH)})" if (name := session["gitBranch"]) else ""
    place = tables.project_name(session) + branch
    return f"{session['agent']} {tables.short_name(session)} in {place}"


def _title(row: InboxRow) -> str:
    session, job = row["session"], row["job"]
    if session:
        return tables.caption(session)
    return masked(job["task"]) if job else ""


def _detail(row: InboxRow) -> str:
    session, job, files = row["session"], row["job"], row["files"]
    if job:
        failure = f" ({job['failure']})" if job["failure"] else ""
        held = ", and its result is held" if job["held"] else ""
        return f"Its state is {job['state']}{failure}{held}."
    if not session:
        return ""
    if files:
        names = [file.removeprefix(f"{session['cwd']}/") for file in files[:MOST_FILES]]
        more = f" and {len(files) - MOST_FILES} more" if files[MOST_FILES:] else ""
        return f"Another running session has also edited {', '.join(names)}{more}."
    if row["reason"] == "limited" and session["resetsAt"]:
        when = relative_time(session["resetsAt"])
        return f"The limit {'resets' if when.startswith('in ') else 'was reset'} {when}."
    if "question" in row:
        answer = masked(snippets.answer_at(session, row["question"]))
        return one_line(gist(closing_question(answer)), LONGEST_QUESTION)
    return "It stopped at an error." if session["state"] == "failed" else ""
