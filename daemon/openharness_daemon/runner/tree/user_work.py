"""Follows the user's lines through what shell commands did, which no transcript tells."""

from collections.abc import Iterable

from openharness_daemon.git import trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import SUBMODULE, TreeEntry
from openharness_daemon.runner.tree.records import TreeStep


def discarded(repo: Repo, before: str, after: str) -> set[str]:
    """The files whose uncommitted changes in the snapshot `before` are nowhere in `after`."""
    committed = trees.entries(repo, trees.or_empty(repo, f"{before}^"))
    changes = [change for change in trees.changes(repo, before, after) if not change.is_submodule]
    if not (dirty := [c for c in changes if c.old and c.old != committed.get(c.path)]):
        return set()
    remaining = _lines(repo, (change.new for change in changes))
    found = set()
    for path, old, new in dirty:
        own = _lines(repo, [old]) - _lines(repo, [committed.get(path)])
        if new in (None, committed.get(path)):
            lost = not (own and own <= remaining)
        else:
            lost = bool(own) and own.isdisjoint(remaining)
        if lost:
            found.add(path)
    return found


def moved_into_edits(repo: Repo, step: TreeStep) -> list[str]:
    """The other changes that must be undone with the job's own, as `f` after `mv f edited`."""
    assert step.after
    own_paths, other_paths = set(step.paths), set(step.others)
    changes = trees.changes(repo, step.before, step.after) if other_paths else []
    own = [change for change in changes if change.path in own_paths and change.new]
    others = [change for change in changes if change.path in other_paths]
    if not own or not any(change.old for change in others):
        return []
    versions = [(_lines(repo, [old]), _lines(repo, [new])) for _, old, new in own]
    gained = {line for old, new in versions for line in new - old}
    rewritten = any(old.isdisjoint(new) for old, new in versions)  # where it came from is unknown
    remaining = _lines(repo, (change.new for change in others))
    committed = trees.entries(repo, trees.or_empty(repo, "HEAD"))
    found = []
    for path, old, new in others:
        if lost := _lines(repo, [old]) - remaining:
            only_copy = lost - _lines(repo, [committed.get(path)])
            renamed = not new and (len(lost & gained) * 2 >= len(lost) or (only_copy and rewritten))
            if renamed or only_copy & gained:
                found.append(path)
    return found


def _lines(repo: Repo, files: Iterable[TreeEntry | None]) -> set[int]:
    blobs = [file.id for file in files if file and file.mode != SUBMODULE]
    return {hash(line) for blob in repo.blobs(blobs) for line in blob.splitlines() if line.strip()}
