"""Where a teammate works: its worktree's life, and clearing up after any attempt."""

import contextlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from openharness_agents.contract import globs
from openharness_agents.contract.launcher import launchers
from openharness_daemon.git import GitError, disk, trees, worktrees
from openharness_daemon.git.snapshot import snapshot
from openharness_daemon.runner.job.ledger import EXPECTED_ERRORS, JobLedger, explain
from openharness_daemon.runner.job.records import Attempt, Member
from openharness_daemon.runner.tree.records import WorktreeResult
from openharness_daemon.teams.team import Team


def scratch(ledger: JobLedger, attempt: Attempt) -> Path:
    return ledger.folder / "attempts" / attempt.key


def create(ledger: JobLedger, team: Team, attempt: Attempt, base: str) -> Path:
    """Make the attempt's worktree, and return the project's directory in it."""
    assert attempt.worktree
    repo, path = ledger.location.users, Path(attempt.worktree)
    prefix = Path(ledger.job.project).relative_to(repo.top)
    worktrees.add(repo, path, base)
    (path / prefix).mkdir(parents=True, exist_ok=True)
    ledger.catalog.history.remember_worktree(str(path), str(repo.top))
    wanted = _team_files(team, repo.top, prefix)
    if team.worktree_include:
        wanted += worktrees.ignored_matches(repo, prefix, team.worktree_include)
    # A sparse checkout lacks tracked files too, and those are part of the result.
    copied = worktrees.supply(repo.top, path, set(wanted) - trees.entries(repo, base).keys())
    (scratch(ledger, attempt) / "supplied.json").write_text(json.dumps(copied), encoding="utf-8")
    return path / prefix


def _team_files(team: Team, top: Path, prefix: Path) -> list[str]:
    names = [team.manifest_path, *(source.path for source in team.agent_files.values())]
    names += [os.path.dirname(s.path) for s in team.skills.values() if not os.path.isabs(s.path)]
    names += [name for launcher in launchers().values() for name in launcher.project_files]
    paths = [str(prefix / name) for name in names]
    return paths + [file for path in paths for file in disk.files_under(top, path)]


def take_base(ledger: JobLedger, attempt: Attempt | None = None, since: str | None = None) -> str:
    """A snapshot of the job's tree, or of the attempt's worktree, safe until the job expires."""
    repo, without = ledger.repo, []
    if attempt and attempt.worktree:
        repo, without = worktrees.view(repo, Path(attempt.worktree)), supplied(ledger, attempt)
    base = snapshot(repo, [since] if since else [], without)
    repo.set_refs({ledger.job.ref("bases", base): base})
    return base


def supplied(ledger: JobLedger, attempt: Attempt) -> list[str]:
    return list(json.loads((scratch(ledger, attempt) / "supplied.json").read_bytes()))


def clear_up(ledger: JobLedger, member: Member, attempt: Attempt) -> None:
    """Keep the work of an attempt that has ended. After a crash this may run a second time."""
    if attempt.worktree:
        _note_strays(ledger, member, attempt)
        _leave_worktree(ledger, member, attempt, Path(attempt.worktree))
    elif copy := ledger.job.hold.worktree:
        _note_strays(ledger, member, attempt)
        ledger.job.steps[-1].edited[member.key] = _inside([copy], attempt.edited)
    elif not ledger.job.repository:
        note_files(ledger, member, _inside([ledger.job.project], attempt.edited))
    else:
        # The user may have gone on in these for days, so undo must not take them for the job's.
        later = {p for p, at in attempt.edited_at.items() if modified_at(p) != at}
        edited = set(attempt.edited) - later if attempt.unwatched else attempt.edited
        ledger.job.steps[-1].edited[member.key] = _inside(ledger.location.tops(), edited)


def modified_at(path: str) -> int:
    try:
        return os.lstat(path).st_mtime_ns
    except OSError:
        return 0


def _inside(tops: list[str], paths: Iterable[str]) -> list[str]:
    return [p.removeprefix(f"{top}/") for p in paths for top in tops if p.startswith(f"{top}/")]


def _note_strays(ledger: JobLedger, member: Member, attempt: Attempt) -> None:
    """An absolute path leads a teammate out of its worktree, into the user's own files."""
    job = ledger.job
    outside = [path for path in attempt.edited if not path.startswith(f"{ledger.folder}/")]
    if not (strays := _inside(ledger.location.tops(), outside)):
        return
    said = f"{member.name} left its worktree and edited {job.name_some(strays)} in your tree"
    if job.steps and not job.steps[-1].done and not job.held:
        job.steps[-1].edited[member.key] = strays
        ledger.warn(said)
    elif base := job.hold.base if job.held else attempt.base:
        before = job.ref("bases", base)
        ledger.warn(f"{said}, which undo leaves; the tree before is {before}")


def _leave_worktree(ledger: JobLedger, member: Member, attempt: Attempt, path: Path) -> None:
    kept = ledger.state_dir / "kept" / path.name
    try:
        if attempt.base:
            _keep_work(ledger, member, attempt, path, attempt.base)
    except EXPECTED_ERRORS as error:
        member.awaits_merge = False
        cause = ledger.redact(f"its work could not be stored in git ({explain(error)})")
        state = "failed" if member.state == "succeeded" else member.state
        member.move(state, f"{member.error}; {cause}" if member.error else cause, member.failure)
        ledger.log(cause, member)
        disk.move(path, kept)
    disk.throw_away(path, ledger.trash)
    if kept.exists():
        member.kept_path = str(kept)
    with contextlib.suppress(GitError):  # the repository is gone, and its record with it
        worktrees.forget(ledger.repo, path.name)


def _keep_work(ledger: JobLedger, member: Member, attempt: Attempt, path: Path, base: str) -> None:
    ledger.save()
    job, worktree = ledger.job, worktrees.view(ledger.repo, path)
    ref, edited = job.ref("kept", attempt.key), _inside([str(path)], attempt.edited)
    harvest = worktrees.harvest(worktree, base, supplied(ledger, attempt), edited)
    refs = [ref] if harvest.changed else []
    ledger.repo.set_refs(dict.fromkeys(refs, harvest.commit))
    refs += keep_stranded(ledger, member.name, harvest, ref)
    with ledger.changing():
        if harvest.submodules and member.state == "succeeded":
            names = job.name_some(harvest.submodules)
            cause = f"it changed the submodule {names}, which a worktree cannot bring back"
            member.move("failed", cause)
        member.kept_refs = list(dict.fromkeys([*member.kept_refs, *refs]))
        result = WorktreeResult(base=base, commit=harvest.commit, ref=ref)
        member.outcome = result if harvest.changed else None
        member.awaits_merge = bool(member.outcome) and member.state == "succeeded"
        member.files_changed = member.outside_writes = []
        merged = [path for step in job.steps if step.member == member.key for path in step.paths]
        note_files(ledger, member, [*merged, *harvest.changed])
        attempt.base = None  # nothing more to take from it


def keep_stranded(ledger: JobLedger, who: str, harvest: worktrees.Harvest, ref: str) -> list[str]:
    if not harvest.stranded:
        return []
    ledger.repo.set_refs({f"{ref}-ignored": trees.build(ledger.repo, harvest.stranded)})
    ledger.warn(
        f"{who} wrote files that git ignores or filters here "
        f"({ledger.job.name_some(harvest.stranded)}); "
        f"as it wrote them, they are not in your tree, but under {ref}-ignored"
    )
    return [f"{ref}-ignored"]


def note_files(ledger: JobLedger, member: Member, paths: Iterable[str]) -> None:
    member.files_changed = sorted({*member.files_changed, *ledger.job.shown(paths)})
    declared = ["**"] if member.writes is None else member.writes
    member.outside_writes = [p for p in member.files_changed if not globs.covers(declared, p)]
