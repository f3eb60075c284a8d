"""The one message that a teammate is given."""

from collections.abc import Iterator

from openharness_daemon.runner.job.records import Job, Member
from openharness_daemon.runner.planning.plan import Seat
from openharness_daemon.teams.team import Team


def compose(team: Team, seat: Seat, job: Job, member: Member) -> str:
    return "\n\n".join(_sections(team, seat, job, member)) + "\n"


def _sections(team: Team, seat: Seat, job: Job, member: Member) -> Iterator[str]:
    teammate, file = seat.teammate, team.agent_file(seat.teammate)
    yield f"You are {teammate.name}, a teammate in: {team.manifest.name}"
    yield _tagged("role", file.prompt if file and file.prompt.strip() else teammate.role)
    for name in team.skill_names(teammate):
        if skill := team.skills.get(name):
            yield _tagged("skill", skill.text, f' name="{name}" file="{skill.path}"')
    for other in job.teammates:
        earlier = other.wave != member.wave or member.attempts
        if earlier and other.report and other.state == "succeeded" and not other.awaits_merge:
            changed = "".join(f"\nChanged: {path}" for path in other.files_changed[:100])
            yield _tagged("report", other.report + changed, f' from="{other.key}"')
    yield _tagged("task", job.task)
    if seat.phase.description:
        yield _tagged("phase", seat.phase.description, f' name="{seat.phase.name}"')
    yield _tagged("rules", "\n".join(f"- {rule}" for rule in _rules(seat, job, member)))


def _tagged(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>\n{text.strip()}\n</{tag}>"


def _rules(seat: Seat, job: Job, member: Member) -> Iterator[str]:
    teammate = seat.teammate
    yield f"Do your role's part of the task in the {seat.phase.name} phase; others do the rest."
    yield "Nobody can answer questions. Decide, and say in your report what you assumed."
    if peers := [m.name for m in job.teammates if m.wave == member.wave and m is not member]:
        yield f"Working alongside you: {', '.join(peers)}. Leave their parts to them."
    if teammate.writes is not None:
        yield f"Change only: {', '.join(teammate.writes)}" if teammate.writes else "Change no file."
    if teammate.allow:
        yield "You may run: " + "; ".join(f"`{command}`" for command in teammate.allow)
    yield (
        "Work in the current directory. It holds the user's uncommitted work, so leave your "
        "changes uncommitted, and never stage, stash, reset, clean or switch branches."
    )
    if member.isolated:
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
    elif member.attempts:
        yield "An earlier attempt did not finish. Check what is already done before you start."
    if member.outcome:
        yield f"`git show {member.outcome.ref}` shows what that attempt changed."
    yield "End with a short report for the next teammate: what you did, decided and left open."
