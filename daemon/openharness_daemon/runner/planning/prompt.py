"""The one message that a teammate is given."""

from collections.abc import Iterator

from openharness_agents import AGENTS
from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.job.records import Check, Job, Member
from openharness_daemon.runner.planning.plan import Seat
from openharness_daemon.teams.team import Team

LONGEST_PATCH = 20_000  # characters; the files themselves are there to be read
MOST_FILES_NAMED = 100


def compose(team: Team, seat: Seat, ledger: JobLedger) -> str:
    return "\n\n".join(_sections(team, seat, ledger)) + "\n"


def feedback(failed: list[Check], reviews: list[Member]) -> str:
    """What a fix round is to mend."""
    return "\n\n".join([*map(_failed_check, failed), *(_report("review", m) for m in reviews)])


def takeover(agent: str, brief: str | None) -> str:
    """What is added to the message for the agent that goes on after another's usage limit."""
    text = (
        f"{AGENTS[agent].label} began this work and reached its usage limit. What it did is in "
        "the current directory: go on from there, and do not start over."
    )
    return "\n" + _tagged("takeover", f"{text}\n\n{brief or ''}") + "\n"


def earlier_job(job: Job, patch: str) -> str:
    ending = f"{job.state}: {job.error}" if job.error else job.state
    parts = [f"Your task follows up this job, which ended as {ending}", _tagged("task", job.task)]
    parts += [_report("report", member) for member in job.teammates if member.report]
    cut = "\n(The rest is left out.)" if len(patch) > LONGEST_PATCH else ""
    parts.append(_tagged("changes", f"{_changed(job.files_changed)}\n{patch[:LONGEST_PATCH]}{cut}"))
    return _tagged("earlier_job", "\n\n".join(parts), f' id="{job.id}"')


def _sections(team: Team, seat: Seat, ledger: JobLedger) -> Iterator[str]:
    job, member = ledger.job, seat.member
    teammate, file = seat.teammate, team.agent_file(seat.teammate)
    yield f"You are {teammate.name}, a teammate in: {team.manifest.name}"
    yield _tagged("role", file.prompt if file and file.prompt.strip() else teammate.role)
    for name in team.skill_names(teammate):
        if skill := team.skills.get(name):
            yield _tagged("skill", skill.text, f' name="{name}" file="{skill.path}"')
    if ledger.background:
        yield ledger.background
    for other in job.teammates:
        earlier = other.wave != member.wave or member.attempts
        finished = other.state in ("succeeded", "pending") and other.verdict != "blocked"
        if job.feedback and other.verdict == "changes":
            continue  # the fix round quotes it
        if other.report and other is member:
            yield _report("your_last_report", other)
        elif other.report and earlier and finished and not other.awaits_merge:
            yield _report("report", other)
    yield _tagged("task", job.task)
    if seat.phase.description:
        yield _tagged("phase", seat.phase.description, f' name="{seat.phase.name}"')
    if job.feedback:
        yield _tagged("fix_round", job.feedback, f' number="{job.fix_rounds}"')
    elif all(check.round == 0 for check in job.checks):
        failed = [_failed_check(check) for check in job.checks if not check.passed]
        if failed:
            yield _tagged("failed_before_the_job", "\n\n".join(failed))
    for message in job.messages:
        yield _tagged("message_from_the_user", message)
    yield _tagged("rules", "\n".join(f"- {rule}" for rule in _rules(seat, job)))


def _tagged(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>\n{text.strip()}\n</{tag}>"


def _report(tag: str, member: Member) -> str:
    return _tagged(tag, f"{member.report}{_changed(member.files_changed)}", f' from="{member.key}"')


def _changed(paths: list[str]) -> str:
    return "".join(f"\nChanged: {path}" for path in paths[:MOST_FILES_NAMED])


def _failed_check(check: Check) -> str:
    return _tagged("failed_check", f"`{check.command}` {check.ending}:\n{check.output}")


def _rules(seat: Seat, job: Job) -> Iterator[str]:
    teammate, member = seat.teammate, seat.member
    yield f"Do your role's part of the task in the {seat.phase.name} phase; others do the rest."
    yield "Nobody can answer while you work. Decide, and say in your report what you assumed."
    peers = [m.name for m in job.teammates if m.wave == member.wave and m is not member]
    if job.feedback and member.verdict == "changes":
        yield "The writers have had your review. Look at the work again, as it is now."
    elif job.feedback:
        yield (
            "This is a fix round: the work is in place, and <fix_round> says what is wrong with "
            "it. The writers go one after another, so mend what is yours and still wrong. Mend "
            "the cause: never weaken or skip a test to make it pass."
        )
    elif peers:
        yield f"Working alongside you: {', '.join(peers)}. Leave their parts to them."
    if teammate.writes is not None:
        yield f"Change only: {', '.join(teammate.writes)}" if teammate.writes else "Change no file."
    if allowed := seat.permissions.allowed_commands():
        yield f"You may run, with any arguments but no $( ) or redirection: {_listed(allowed)}"
    if seat.checks:
        yield f"The job succeeds only if these pass on the team's result: {_listed(seat.checks)}"
    yield (
        "Work in the current directory. It holds the user's uncommitted work, so leave your "
        "changes uncommitted, and never stage, stash, reset, clean or switch branches."
    )
    if member.isolated or job.held:
        yield (
            f"You are in your own copy of {job.project}; read any path there as one in your copy. "
            "`git show HEAD` has the uncommitted work that was done before you."
        )
    if member.conflicts:
        yield (
            f"Your last attempt clashed with other changes in {', '.join(member.conflicts[:20])} "
            "and was not applied. Do the work again on the files as they are now, and keep "
            "those other changes."
        )
    elif member.attempts and member.verdict in (None, "blocked"):
        yield "An earlier attempt did not finish. Check what is already done before you start."
    if member.outcome and member.outcome.ref in member.kept_refs:
        yield f"`git show {member.outcome.ref}` shows what that attempt changed."
    yield "End with a short report for the next teammate: what you did, decided and left open."
    yield (
        "Its last line is `VERDICT: done`; or `VERDICT: blocked`, after your question, if only "
        "the user can let you go on, which stops the job; or, if you review or test others' work "
        "and it must not stay as it is, `VERDICT: changes`, after what must change."
    )


def _listed(commands: list[str]) -> str:
    return "; ".join(f"`{command}`" for command in commands)
