"""Jobs as people read them."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby

from openharness_client.api.shapes import DryRun, Job, LogEntry, Member, PlannedTeammate
from openharness_client.cli.output import harmless, print_table, relative_time, styled, tilde

ACTIVE = ("queued", "running")
COLUMNS = ("TEAMMATE", "PHASE", "AGENT", "STATE", "TIME", "TOKENS", "COST")
STYLES = {
    "running": "cyan",
    "succeeded": "green",
    **dict.fromkeys(("failed", "conflict"), "red"),
    **dict.fromkeys(("cancelled", "interrupted"), "yellow"),
    **dict.fromkeys(("queued", "pending", "skipped", "undone"), "dim"),
}
MOST_LISTED = 30
REPORT_LINES_IN_SUMMARY = 3


def say(line: str = "", style: str | None = None) -> None:
    print(styled(harmless(line), style) if style else harmless(line))


def elapsed(item: Job | Member) -> str:
    if not item["startedAt"]:
        return "-"
    end = datetime.fromisoformat(item["endedAt"]) if item["endedAt"] else datetime.now(UTC)
    seconds = max(0, round((end - datetime.fromisoformat(item["startedAt"])).total_seconds()))
    return f"{seconds // 60}m{seconds % 60:02}s" if seconds >= 60 else f"{seconds}s"


def cost(item: Job | Member) -> str:
    amount = item["costUsd"]
    return "-" if amount is None else f"${amount:.{3 if amount < 0.1 else 2}f}"


def row(teammate: Member) -> list[str]:
    tokens = "-" if teammate["tokens"] is None else f"{teammate['tokens']:,}"
    named = [teammate["name"], teammate["phase"], teammate["agent"], teammate["state"]]
    return [*named, elapsed(teammate), tokens, cost(teammate)]


def headline(job: Job) -> str:
    facts = [job["state"], *(fact for fact in (elapsed(job), cost(job)) if fact != "-")]
    return f"Job {job['id']} ({job['team']}): {', '.join(facts)}"


def log_line(entry: LogEntry) -> str:
    at = datetime.fromisoformat(entry["at"]).astimezone().strftime("%H:%M:%S")
    who = f"{entry['teammate']}: " if entry["teammate"] else ""
    return harmless(f"{at} {who}{entry['message']}")


def print_list(jobs: list[Job], *, with_project: bool) -> None:
    headers = ["ID", "STATE", "TEAM", "STARTED", "COST", *["PROJECT"] * with_project, "TASK"]
    rows = [
        [
            *(job["id"], job["state"], job["team"], relative_time(job["createdAt"]), cost(job)),
            *[tilde(job["project"])] * with_project,
            job["task"][:200],
        ]
        for job in jobs
    ]
    print_table(headers, rows, shrink=("PROJECT", "TASK"), styles=STYLES)


def print_started(job: Job) -> None:
    say(f"Started job {job['id']} ({job['team']}).")
    for warning in job["warnings"]:
        say(f"Warning: {warning}", "yellow")
    say(f"Next: ohctl jobs wait {job['id']}")


def print_summary(job: Job, *, in_full: bool = False) -> None:
    for alarm in _alarms(job):
        say(alarm, "yellow")
    say(headline(job), "bold")
    if job["error"]:
        say(job["error"], "red")
    if in_full:
        _print_block(f"Task, in {tilde(job['project'])}", job["task"].split("\n"), None)
    say()
    print_table(COLUMNS, [row(teammate) for teammate in job["teammates"]], styles=STYLES)
    for teammate in job["teammates"]:
        _print_teammate(teammate, in_full)
    most = None if in_full else MOST_LISTED
    _print_block("Files changed", job["filesChanged"], most)
    _print_block("Changed meanwhile, by a shell command or by you", job["otherChanges"], most)
    _print_block("Kept, but not in your tree", list(_kept(job)), None)
    _print_block("Warnings", job["warnings"], None)
    if job["undo"]:
        _print_block("The tree before the undo", [job["undo"]["savedRef"]], None)
    _print_block("Next", list(_next_commands(job, in_full)), None)


def _alarms(job: Job) -> Iterator[str]:
    for teammate in job["teammates"]:
        for call in teammate["deniedPermissions"]:
            yield f"{teammate['name']} was denied {call}"
        if paths := teammate["outsideWrites"]:
            more = f" and {len(paths) - MOST_LISTED} more" if len(paths) > MOST_LISTED else ""
            named = ", ".join(paths[:MOST_LISTED])
            yield f"{teammate['name']} wrote outside its `writes`: {named}{more}"


def _print_teammate(teammate: Member, in_full: bool) -> None:
    lines = (teammate["report"] or "").strip().splitlines()
    if not in_full:
        shortened = [line[:300] for line in lines if line.strip()]
        _print_block(teammate["name"], shortened, REPORT_LINES_IN_SUMMARY)
        return
    facts = [_place(teammate)]
    if teammate["error"]:
        facts.append(f"error: {teammate['error']}")
    if teammate["sessionPath"]:
        facts.append(f"transcript: {teammate['sessionPath']}")
    _print_block(teammate["name"], facts + lines, None)


def _place(teammate: Member | PlannedTeammate) -> str:
    where = "a worktree" if teammate["isolated"] else "the project directory"
    return f"in {where}: {teammate['isolationReason']}"


def _kept(job: Job) -> Iterator[str]:
    for teammate in job["teammates"]:
        for place in filter(None, (*teammate["keptRefs"], teammate["keptPath"])):
            yield f"{teammate['name']}: {place}"


def _next_commands(job: Job, in_full: bool) -> Iterator[str]:
    commands = []
    if job["state"] in ACTIVE:
        commands += [("wait", f"it is still {job['state']}"), ("cancel", "stop it")]
    elif job["state"] != "undone":
        if job["state"] != "succeeded":
            commands.append(("resume", "redo what did not succeed"))
        if not in_full:
            commands.append(("show", "read the reports"))
        if job["undoable"] and (job["filesChanged"] or job["otherChanges"]):
            commands += [("diff", "review the changes"), ("undo", "take them out")]
    for verb, purpose in commands:
        yield f"ohctl jobs {verb} {job['id']}".ljust(30) + f"# {purpose}"


def print_undone(job: Job, *, everything: bool) -> None:
    undo = job["undo"]
    assert undo
    say(f"Job {job['id']} is undone. The tree as it was is saved as {undo['savedRef']}")
    _print_block("Reverted", undo["reverted"], MOST_LISTED)
    _print_block("Left as they are", undo["left"], None)
    if not everything and not set(job["otherChanges"]).isdisjoint(undo["left"]):
        say()
        say("No teammate's edit tool changed these; a shell command or you did.")
        say(f"To revert them too: ohctl jobs undo {job['id']} --all")


def print_dry_run(plan: DryRun) -> None:
    say(f"{plan['team']} in {tilde(plan['project'])} (a dry run: nothing is started)", "bold")
    for number, members in groupby(plan["teammates"], key=lambda teammate: teammate["wave"]):
        wave = list(members)
        title = f"Wave {number}, {wave[0]['phase']}" + (", in parallel" if wave[1:] else "")
        _print_block(title, [line for teammate in wave for line in _planned(teammate)], None)
    _print_block("Warnings", plan["warnings"], None)
    _print_block("It could not start", plan["obstacles"], None)


def _planned(teammate: PlannedTeammate) -> Iterable[str]:
    model = teammate["model"] or "its default model"
    yield f"{teammate['name']} ({teammate['agent']}, {model}, {teammate['mode']})"
    yield from (f"  {line}" for line in (_place(teammate), *teammate["notes"]))


def _print_block(title: str, lines: list[str], most: int | None) -> None:
    if not lines:
        return
    say()
    say(f"{title}:", "bold")
    for line in lines[:most]:
        say(f"  {line}")
    if most and len(lines) > most:
        say(f"  … and {len(lines) - most} more", "dim")
