"""Decides which teammates run at the same time, and which of them need a worktree."""

from pathlib import Path
from typing import NamedTuple

from openharness_daemon.runner.planning import overlap
from openharness_daemon.teams.manifest import Teammate


class Placement(NamedTuple):
    isolated: bool
    reason: str


def waves(teammates: list[Teammate]) -> list[list[Teammate]]:
    """Order the teammates of one phase. A dependency outside the list is in an earlier phase."""
    groups: list[list[Teammate]] = []
    for teammate in teammates:
        if groups and teammate.isolation and groups[-1][-1].isolation:
            groups[-1].append(teammate)
        else:
            groups.append([teammate])
    waiting = {teammate.name: teammate for teammate in teammates}

    def needs(teammate: Teammate) -> list[Teammate]:
        others = waiting.keys() - {teammate.name}
        return [waiting[name] for name in teammate.depends_on if name in others]

    ordered = []
    for group in groups:
        while rest := [teammate for teammate in group if teammate.name in waiting]:
            wave = [teammate for teammate in rest if not needs(teammate)]
            if not wave:  # All depend on a teammate that is listed later, so that one goes first.
                wave = [rest[0]]
                while needed := needs(wave[0]):
                    wave = needed[:1]
            ordered.append(wave)
            for teammate in wave:
                del waiting[teammate.name]
    return ordered


def place(teammate: Teammate, wave: list[Teammate], project: Path) -> Placement:
    """Give a teammate a worktree if its `writes` could collide with another's in its wave."""
    others = [other for other in wave if other is not teammate]
    if not others:
        return Placement(False, "runs alone")
    for other in others:
        if reason := _collision(teammate, other, project):
            return Placement(True, reason)
    if teammate.writes:
        return Placement(False, "nobody else in its wave writes where it does")
    return Placement(False, "its whole wave only reads")


def _collision(teammate: Teammate, other: Teammate, project: Path) -> str | None:
    if teammate.writes is None:
        return f"declares no `writes`, so it may edit the same file as {other.name}"
    if other.writes == []:
        return None
    if not teammate.writes:
        return f"may read what {other.name} writes"
    if other.writes is None:
        return f"may edit the same file as {other.name}, who declares no `writes`"
    if pair := overlap.same_file(teammate.writes, other.writes, project):
        return f"may edit the same file as {other.name} ({' and '.join(pair)})"
    if pair := overlap.same_folder(teammate.writes, other.writes, project):
        return f"may write into the same directory as {other.name} ({' and '.join(pair)})"
    return None
