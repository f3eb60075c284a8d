"""The one message that a teammate is given."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.reading.takeover import quoting
from openharness_daemon.runner.job.records import Check, Job, Teammate
from openharness_daemon.runner.planning.plan import TeammatePlan
from openharness_daemon.teams.team import Team

Occasion = Literal["limit", "stop", "review"]

LONGEST_PATCH = 20_000  # It counts bytes. A teammate can read the rest in the files.
LONGEST_REVIEWED_PATCH = 100_000
MOST_FILES_NAMED = 100
ASK_AGAIN = (
    "\n<no_verdict>\nYour report below has no verdict that counts. Do not start over: give the "
    "report again, and end it with exactly `VERDICT: done`, `VERDICT: changes` or "
    "`VERDICT: blocked`.\n\n{}\n</no_verdict>\n"
)
_OLD_YARDSTICK = (
    "The team changed the project's own tests or what configures "
    "them ({}). With those files as they were, the checks fail as shown below. Put them back and "
    "mend the code. If the old tests are really out of date, keep your change and say why in your "
    "report: the user will then judge."
)


class Material(NamedTuple):
    """What a message quotes besides the job's record."""

    restore: Callable[[str], str]  # It gives back what was masked for storage.
    background: str | None = None
    unmerged: bytes = b""  # This is the patch of an earlier attempt that is not in the tree.
    to_review: bytes = b""


def compose(team: Team, plan: TeammatePlan, job: Job, material: Material) -> str:
    return "\n\n".join(_sections(team, plan, job, material)) + "\n"


def feedback(
    failed: list[Check],
    reviews: list[Teammate],
    yardstick: list[str],
    restore: Callable[[str], str],
) -> str:
    """What a fix round is to mend."""
    parts = [_failed_check(check, restore) for check in failed]
    parts += [_report("review", teammate, restore) for teammate in reviews]
    if any(check.old_yardstick for check in failed):
        parts.insert(0, _OLD_YARDSTICK.format(", ".join(yardstick[:MOST_FILES_NAMED])))
    return "\n\n".join(parts)


def takeover(agent: str, path: str, brief: str, occasion: Occasion) -> str:
    """The opening of the message for a teammate whose work another session began."""
    began = f"{AGENTS[agent].label} began this work"
    if occasion == "review":
        text = f"{began}. Its part is not in the diff below, so read the files that it edited."
        return _tagged("earlier_session", f"{text}\n\n{brief}") + "\n\n"
    stopped = "reached its usage limit" if occasion == "limit" else "stopped"
    text = "What it did is in the current directory: go on from there, and do not start over."
    return quoting(path, f"{began} and {stopped}. {text}\n\n{brief}")


def earlier_job(job: Job, patch: bytes) -> str:
    ending = f"{job.state}: {job.error}" if job.error else job.state
    parts = [f"Your task follows up this job, which ended as {ending}", _tagged("task", job.task)]
    parts += [_report("report", teammate, str) for teammate in job.teammates if teammate.report]
    parts.append(_tagged("changes", f"{_changed(job.files_changed)}\n{_shortened(patch)}"))
    return _tagged("earlier_job", "\n\n".join(parts), f' id="{job.id}"')


def _shortened(patch: bytes, longest: int = LONGEST_PATCH) -> str:
    cut = "\n(The rest is left out.)" if len(patch) > longest else ""
    return patch[:longest].decode(errors="replace") + cut


def _sections(team: Team, plan: TeammatePlan, job: Job, material: Material) -> Iterator[str]:
    teammate, (restore, background, unmerged, to_review) = plan.record, material
    spec, file = plan.spec, team.agent_file(plan.spec)
    yield f"You are {spec.name}, a teammate in: {team.manifest.name}"
    yield _tagged("role", file.prompt if file and file.prompt.strip() else spec.role)
    for name in team.skill_names(spec):
        if skill := team.skills.get(name):
            yield _tagged("skill", skill.text, f' name="{name}" file="{skill.path}"')
    if background:
        yield background
    for other in job.teammates:
        earlier = other.wave != teammate.wave or teammate.attempts
        finished = other.state in ("succeeded", "pending") and other.verdict != "blocked"
        if job.feedback and other.verdict == "changes":
            continue  # The fix round's feedback quotes this report.
        if other.report and other is teammate:
            yield _report("your_last_report", other, restore)
        elif other.report and earlier and finished and not other.awaits_merge:
            yield _report("report", other, restore)
    if unmerged:
        yield _tagged("your_last_changes", _shortened(unmerged))
    if teammate.reviews:
        patch = _shortened(to_review, LONGEST_REVIEWED_PATCH)
        yield _tagged("changes_to_review", f"{_changed(job.files_changed)}\n{patch}")
    yield _tagged("task", job.task)
    if plan.phase.description:
        yield _tagged("phase", plan.phase.description, f' name="{plan.phase.name}"')
    if job.feedback:
        yield _tagged("fix_round", restore(job.feedback), f' number="{job.fix_rounds}"')
    elif all(check.round == 0 for check in job.checks):
        failed = [_failed_check(check, restore) for check in job.checks if not check.passed]
        if failed:
            yield _tagged("failed_before_the_job", "\n\n".join(failed))
    for message in job.messages:
        yield _tagged("message_from_the_user", restore(message))
    yield _tagged("rules", "\n".join(f"- {rule}" for rule in _rules(plan, job)))


def _tagged(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>\n{text.strip()}\n</{tag}>"


def _report(tag: str, teammate: Teammate, restore: Callable[[str], str]) -> str:
    text = restore(teammate.report or "") + _changed(teammate.files_changed)
    return _tagged(tag, text, f' from="{teammate.key}"')


def _changed(paths: list[str]) -> str:
    return "".join(f"\nChanged: {path}" for path in paths[:MOST_FILES_NAMED])


def _failed_check(check: Check, restore: Callable[[str], str]) -> str:
    return _tagged(
        "failed_check", f"`{check.command}` {check.ending}:\n{restore(check.output or '')}"
    )


def _rules(plan: TeammatePlan, job: Job) -> Iterator[str]:
    spec, teammate = plan.spec, plan.record
    yield f"Do your role's part of the task in the {plan.phase.name} phase; others do the rest."
    yield "Nobody can answer while you work. Decide, and say in your report what you assumed."
    peers = [
        other.name
        for other in job.teammates
        if other.wave == teammate.wave and other is not teammate
    ]
    if teammate.verdict == "changes" or (teammate.reviews and teammate.verdict == "done"):
        yield "The work may have changed since your review. Look at it again, as it is now."
    elif job.feedback:
        yield (
            "This is a fix round: the work is in place, and <fix_round> says what is wrong with "
            "it. The writers go one after another, so mend what is yours and still wrong. Mend "
            "the cause: never weaken or skip a test to make it pass."
        )
    elif peers:
        yield f"Working alongside you: {', '.join(peers)}. Leave their parts to them."
    if spec.writes is not None:
        yield f"Change only: {', '.join(spec.writes)}" if spec.writes else "Change no file."
    if allowed := plan.permissions.allowed_commands():
        yield f"You may run, with any arguments but no $( ) or redirection: {_listed(allowed)}"
    if plan.checks:
        yield f"The job succeeds only if these pass on the team's result: {_listed(plan.checks)}"
        yield "They must also pass with the existing tests, and their configuration, as they were."
    yield (
        "Work in the current directory. Leave your changes uncommitted, and never stage, stash, "
        "reset, clean or switch branches."
    )
    if job.in_place:
        yield "The directory is the user's own, and holds their uncommitted work."
    else:
        yield (
            f"You are in a copy of {job.project}; read any path there as one in your copy. "
            "A change to a file that git ignores does not reach the user or the checks."
        )
    if teammate.conflicts:
        yield (
            f"Your last attempt clashed with other changes in {', '.join(teammate.conflicts[:20])} "
            "and was not applied. Do the work again on the files as they are now, and keep "
            "those other changes."
        )
    elif teammate.attempts and teammate.verdict in (None, "blocked"):
        yield "An earlier attempt did not finish. Check what is already done before you start."
    yield "End with a short report for the next teammate: what you did, decided and left open."
    yield (
        "Its last line is `VERDICT: done`; or `VERDICT: blocked`, after your question, if only "
        "the user can let you go on, which stops the job; or, if you review or test others' work "
        "and it must not stay as it is, `VERDICT: changes`, after what must change. No other "
        "word counts. If you could not do the task, it is not done."
    )


def _listed(commands: list[str]) -> str:
    return "; ".join(f"`{command}`" for command in commands)
