"""Prints jobs for people: the list, a job's summary, and the plan of a dry run."""

import shlex
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby

from openharness_client.api.shapes import (
    AttemptRecord,
    Check,
    DryRun,
    Job,
    LogEntry,
    PlannedTeammate,
    Teammate,
)
from openharness_client.cli.output import print_table, relative_time, sanitized, say, tilde

ACTIVE = ("queued", "running")
COLUMNS = ("TEAMMATE", "PHASE", "AGENT", "STATE", "TIME", "TOKENS", "COST")
STYLES = {
    "running": "cyan",
    "succeeded": "green",
    **dict.fromkeys(("failed", "conflict"), "red"),
    **dict.fromkeys(("cancelled", "interrupted"), "yellow"),
    **dict.fromkeys(("queued", "pending", "skipped", "undone"), "dim"),
}
_ADVICE: dict[str | None, list[tuple[str, str]]] = {
    "checks": [
        ("resume", "check again, with more fix rounds"),
        ("resume --message TEXT", "the same, with your advice"),
        ("resume --no-checks", "go on without the checks"),
    ],
    "tests": [
        ("resume --may-change GLOB", "let it change those tests, if they were out of date"),
        ("resume --message TEXT", "or have it mend the code"),
    ],
    "unchanged": [("resume --message TEXT", "try again, with your advice")],
    "review": [("resume --message TEXT", "more fix rounds, with your advice")],
    "blocked": [("resume --message TEXT", "answer the question")],
    "limit": [
        ("resume", "once the limit has reset"),
        ("resume --on-limit wait", "go on by itself at that time"),
        ("resume --fallback AGENT", "have another agent finish"),
    ],
}
MOST_LISTED = 30
REPORT_LINES_IN_SUMMARY = 3
OUTPUT_LINES_IN_SUMMARY = 25


def elapsed(item: Job | Teammate) -> str:
    if not item["startedAt"]:
        return "-"
    end = datetime.fromisoformat(item["endedAt"]) if item["endedAt"] else datetime.now(UTC)
    seconds = max(0, round((end - datetime.fromisoformat(item["startedAt"])).total_seconds()))
    return f"{seconds // 60}m{seconds % 60:02}s" if seconds >= 60 else f"{seconds}s"


def cost(item: Job | Teammate) -> str:
    amount = item["costUsd"]
    return "-" if amount is None else f"${amount:.{3 if amount < 0.1 else 2}f}"


def row(teammate: Teammate) -> list[str]:
    tokens = "-" if teammate["tokens"] is None else f"{teammate['tokens']:,}"
    named = [teammate["name"], teammate["phase"], teammate["agent"], teammate["state"]]
    return [*named, elapsed(teammate), tokens, cost(teammate)]


def total_cost(job: Job) -> str:
    """A plus sign says that the cost of some teammate is not known."""
    is_partial = any(each["endedAt"] and each["costUsd"] is None for each in job["teammates"])
    return f"{cost(job)}+" if is_partial and job["costUsd"] is not None else cost(job)


def headline(job: Job) -> str:
    facts: list[str] = [job["state"]]
    if job["state"] == "succeeded" and job["verified"]:
        facts.append("verified")
    if _result(job) == "held":
        facts.append("held")
    if job["waitsUntil"]:
        facts.append(f"waits for a usage limit until {_local(job['waitsUntil'])}")
    facts += [fact for fact in (elapsed(job), total_cost(job)) if fact != "-"]
    return f"Job {job['id']} ({job['team']}): {', '.join(facts)}"


def log_line(entry: LogEntry) -> str:
    at = datetime.fromisoformat(entry["at"]).astimezone().strftime("%H:%M:%S")
    who = f"{entry['teammate']}: " if entry["teammate"] else ""
    return sanitized(f"{at} {who}{entry['message']}")


def print_list(jobs: list[Job], *, with_project: bool) -> None:
    headers = ["ID", "STATE", "VERIFIED", "RESULT", "TEAM", "STARTED", "COST"]
    headers += ["PROJECT", "TASK"] if with_project else ["TASK"]
    rows = []
    for job in jobs:
        verified = {True: "yes", False: "no", None: "-"}[job["verified"]]
        cells = [job["id"], job["state"], verified, _result(job), job["team"]]
        cells += [relative_time(job["createdAt"]), total_cost(job)]
        if with_project:
            cells.append(tilde(job["project"]))
        rows.append([*cells, job["task"][:200]])
    print_table(headers, rows, shrink=("PROJECT", "TASK"), styles=STYLES)


def _result(job: Job) -> str:
    """Say where the job's work is."""
    if job["state"] in ACTIVE:
        return "-"
    if job["held"]:
        return "held"
    if job["state"] == "undone" or not job["filesChanged"]:
        return "-"
    if job["appliedBranch"]:
        return "branch"
    return "discarded" if job["discarded"] and not job["inPlace"] else "landed"


def _local(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}"


def print_started(job: Job) -> None:
    say(f"Started job {job['id']} ({job['team']}).")
    for warning in job["warnings"]:
        say(f"Warning: {warning}", "yellow")
    say(f"Next: ohctl jobs wait {job['id']}")


def print_summary(job: Job, *, in_full: bool = False) -> None:
    for notice in _notices(job):
        say(notice, "yellow")
    say(headline(job), "bold")
    if job["error"]:
        say(job["error"], "red")
    if in_full:
        _print_block(f"Task, in {tilde(job['project'])}", job["task"].split("\n"))
    say()
    print_table(COLUMNS, [row(teammate) for teammate in job["teammates"]], styles=STYLES)
    for teammate in job["teammates"]:
        _print_teammate(teammate, in_full, job["inPlace"])
    _print_checks(job, in_full)
    most = None if in_full else MOST_LISTED
    _print_block(
        "Files that it would change" if job["held"] else "Files changed", job["filesChanged"], most
    )
    if job["appliedBranch"]:
        _print_block("They are a commit on the branch", [job["appliedBranch"]])
    if job["state"] == "succeeded" and not job["filesChanged"]:
        say()
        say("No change to a file was recorded.", "yellow")
    _print_block("Of these, changed by a shell command or by you", job["otherChanges"], most)
    _print_block("Ignored, so changed in the copy alone", job["ignoredChanges"], most)
    _print_block("Kept, but not in your tree", kept := list(_kept(job)))
    _print_block("Warnings", job["warnings"])
    if job["undo"]:
        _print_block("The tree before the undo", [job["undo"]["savedRef"]])
    if job["undo"] or any("refs/openharness/" in line for line in (*kept, *job["warnings"])):
        _print_store(job)
    _print_block("Next", list(_next_commands(job, in_full)))


def _print_store(job: Job) -> None:
    command = f"git -C {shlex.quote(job['store'] or '.')} show"
    _print_block("To read a ref", [f"{command} REF:FILE"])


def _print_checks(job: Job, in_full: bool) -> None:
    failed_before = {c["command"] for c in job["checks"] if c["round"] == 0 and c["exitCode"] != 0}
    # A run with the tests as they were before the job is shown with the round just before it.
    last = max((c["round"] for c in job["checks"] if not c["oldYardstick"]), default=0)
    later = (check for check in job["checks"] if check["round"] >= last)
    latest = {(check["command"], check["oldYardstick"]): check for check in later}.values()

    def line(check: Check) -> str:
        result = "passed" if check["exitCode"] == 0 else check["ending"]
        when = f"run {check['round']}" if check["round"] else "before any teammate"
        when += ", with the tests as they were" if check["oldYardstick"] else ""
        old = check["round"] and check["command"] in failed_before
        note = "; it already failed before the job" if old else ""
        return f"{check['command']}: {result} ({when}, {check['seconds']:.1f} s){note}"

    rounds = job["fixRounds"]
    noun = "fix round" if rounds == 1 else "fix rounds"
    title = f"Checks, with {rounds} {noun}" if rounds else "Checks"
    _print_block(title, [line(check) for check in (job["checks"] if in_full else latest)])
    _print_block("Existing tests, or their configuration, that it changed", job["yardstickChanged"])
    _print_why_unverified(job)
    if job["verified"] is not False:
        return
    for check in latest:
        lines = (check["output"] or "").expandtabs().splitlines()
        shown = lines if in_full else lines[-OUTPUT_LINES_IN_SUMMARY:]
        _print_block(f"The end of the output of {check['command']}", shown)


def _print_why_unverified(job: Job) -> None:
    if job["state"] == "succeeded" and job["verified"] is None:
        say()
        say(f"Not verified: {job['whyUnverified'] or 'no check ran on the result'}.", "dim")


def _notices(job: Job) -> Iterator[str]:
    for teammate in job["teammates"]:
        for call in teammate["deniedPermissions"]:
            yield f"{teammate['name']} was denied {call}"
        for attempt in teammate["history"]:
            if attempt["failure"] == "limit":
                yield f"{teammate['name']}: {_limit(attempt)}"
        if paths := teammate["outsideWrites"]:
            more = f" and {len(paths) - MOST_LISTED} more" if len(paths) > MOST_LISTED else ""
            named = ", ".join(paths[:MOST_LISTED])
            yield f"{teammate['name']} wrote outside its `writes`: {named}{more}"


def _limit(attempt: AttemptRecord) -> str:
    said = f"{attempt['agent']} reached its usage limit"
    if not attempt["resetsAt"]:
        return said
    return f"{said}, which resets at {_local(attempt['resetsAt'])}"


def _print_teammate(teammate: Teammate, in_full: bool, in_place: bool) -> None:
    lines = (teammate["report"] or "").strip().splitlines()
    if not in_full and teammate["verdict"] not in ("blocked", "changes"):
        shortened = [line[:300] for line in lines if line.strip()]
        _print_block(teammate["name"], shortened, REPORT_LINES_IN_SUMMARY)
        return
    facts = [_place(teammate, in_place)]
    if teammate["error"]:
        facts.append(f"error: {teammate['error']}")
    if teammate["sessionPath"]:
        facts.append(f"transcript: {teammate['sessionPath']}")
    _print_block(teammate["name"], facts + lines)


def _place(teammate: Teammate | PlannedTeammate, in_place: bool) -> str:
    shared = "the project directory" if in_place else "the job's private copy"
    where = "a worktree" if teammate["isolated"] else shared
    return f"in {where}: {teammate['isolationReason']}"


def _kept(job: Job) -> Iterator[str]:
    for teammate in job["teammates"]:
        for place in filter(None, (*teammate["keptRefs"], teammate["keptPath"])):
            yield f"{teammate['name']}: {place}"


def _next_commands(job: Job, in_full: bool) -> Iterator[str]:
    commands = []
    if job["state"] in ACTIVE:
        commands += [("wait", f"it is still {job['state']}"), ("cancel", "stop it")]
        if job["waitsUntil"]:
            commands.append(("resume --fallback AGENT", "have another agent go on now"))
    elif job["state"] != "undone":
        if job["state"] != "succeeded":
            commands += _ADVICE.get(job["failure"], [("resume", "redo what did not succeed")])
        if not in_full:
            commands.append(("show", "read the reports"))
        if job["held"] and not job["filesChanged"]:
            commands.append(("discard", "it has no result to apply"))
        elif job["held"]:
            commands += [("diff", "review the result"), ("apply", "merge it into your tree")]
            commands += [("apply --branch NAME", "or make it a branch"), ("discard", "or drop it")]
        elif job["undoable"] and job["filesChanged"]:
            undo = "undo --all" if job["otherChanges"] else "undo"
            commands += [("diff", "review the changes"), (undo, "take them out")]
    lines = {}
    for words, purpose in commands:
        verb, _, flags = words.partition(" ")
        lines[f"ohctl jobs {verb} {job['id']} {flags}".rstrip()] = purpose
    width = max(map(len, lines), default=0)
    for line, purpose in lines.items():
        yield f"{line:{width}}  # {purpose}"


def print_released(job: Job) -> None:
    if job["appliedBranch"]:
        say(f"The result of job {job['id']} is a commit on the branch {job['appliedBranch']}.")
    elif not job["discarded"]:
        say(f"Job {job['id']} is applied. `ohctl jobs undo {job['id']}` takes it out again.")
        _print_block("Files changed", job["filesChanged"], MOST_LISTED)
    else:
        say(f"The result of job {job['id']} is discarded.")
        return
    _print_why_unverified(job)
    failure = [f"the result did not pass: {job['error']}"] if job["error"] else []
    _print_block("Warnings", failure + job["warnings"])


def print_undone(job: Job) -> None:
    undo = job["undo"]
    assert undo
    say(f"Job {job['id']} is undone. The tree before the undo is saved as {undo['savedRef']}")
    _print_block("Reverted", undo["reverted"], MOST_LISTED)
    _print_store(job)


def print_dry_run(plan: DryRun) -> None:
    say(f"{plan['team']} in {tilde(plan['project'])} (a dry run: nothing is started)", "bold")
    for number, teammates in groupby(plan["teammates"], key=lambda teammate: teammate["wave"]):
        wave = list(teammates)
        title = f"Wave {number}, {wave[0]['phase']}" + (", in parallel" if wave[1:] else "")
        _print_block(
            title, [line for teammate in wave for line in _planned(teammate, plan["inPlace"])]
        )
    if plan["checks"]:
        title = f"Checks, first and on the result (fix rounds: up to {plan['fixRounds']})"
        _print_block(title, plan["checks"])
    else:
        _print_block("Checks", ["none, so the result would not be verified"])
    if not plan["approved"]:
        _print_block("To be approved", plan["gate"].split("\n"))
    _print_block("Warnings", plan["warnings"])
    _print_block("It could not start", plan["obstacles"])


def _planned(teammate: PlannedTeammate, in_place: bool) -> Iterable[str]:
    model = teammate["model"] or "its default model"
    yield f"{teammate['name']} ({teammate['agent']}, {model}, {teammate['mode']})"
    yield from (f"  {line}" for line in (_place(teammate, in_place), *teammate["notes"]))
    if teammate["fallback"]:
        yield f"  at a usage limit: {', then '.join(teammate['fallback'])}"


def _print_block(title: str, lines: list[str], most: int | None = None) -> None:
    if not lines:
        return
    say()
    say(f"{title}:", "bold")
    for line in lines[:most]:
        say(f"  {line}")
    if most and len(lines) > most:
        say(f"  … and {len(lines) - most} more", "dim")
