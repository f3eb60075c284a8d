"""Makes a private copy: the files, a repository of its own, and its first snapshot."""

import os
from collections.abc import Callable
from pathlib import Path

import pathspec

from openharness_daemon.git import clone, listing, store, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.copies import files, left_out, sparse, toolchains
from openharness_daemon.runner.copies.links import Link, form_of
from openharness_daemon.runner.copies.private_copy import CopyState, PrivateCopy
from openharness_daemon.runner.copies.user_tree import UserTree


def create(
    folder: Path,
    user_tree: UserTree,
    source: UserTree | PrivateCopy,
    wanted: pathspec.GitIgnoreSpec,
    check_stop: Callable[[], None],
) -> tuple[PrivateCopy, str, dict[str, str]]:
    """Return the copy, its first snapshot, and each path that it lacks with the reason.

    `wanted` matches the ignored files that are copied whatever their size.
    """
    top, repos = folder / user_tree.top.name, list(listing.with_submodules(user_tree.repo))
    if isinstance(source, PrivateCopy):
        recorded, ignored = source.files(), source.ignored()
    else:
        recorded, ignored = [], []
        for prefix, repo, listed in repos:
            recorded += [prefix + path for path in listing.own_files(repo, listed)]
            ignored += [prefix + path for path in listing.ignored(repo, listed)]
    needless = [path for path in ignored if os.path.basename(path) in files.CACHES]
    needless += _state_directory(source.top, user_tree.repo)
    optional = {*ignored, *(path for path in recorded if _leads_out(source.top, path))}
    too_large = left_out.too_large(source.top, optional.difference(needless), wanted)
    skipped = {*needless, *too_large, *(f"{prefix}.git" for prefix, _, _ in repos)}
    starts = ["", *left_out.wanted_within(source.top, too_large, wanted)]
    copied = files.copy_tree(source.top, top, starts, skipped, check_stop, ignored=ignored)
    for venv in copied.venvs:
        toolchains.relocate(source.top / venv, top / venv, source.top, top)
    for prefix, repo, _ in repos:
        clone.attach(repo, top / prefix)
    (folder / "excludes").write_bytes(_excludes(user_tree.repo))
    if hidden := sparse.hidden(user_tree.repo):
        (folder / "hidden").write_bytes(os.fsencode("\0".join(hidden)))
    lacking = dict.fromkeys(too_large, left_out.TOO_LARGE) | copied.left_out
    altered = {*copied.changed_links, *lacking}
    state = CopyState(
        name=top.name,
        settings=user_tree.settings,
        submodules=[prefix for prefix, _, _ in repos if prefix],
        ignored=sorted({*ignored, *altered}),
        left_out=[*needless, *lacking],
        links=source.untouched_links() if isinstance(source, PrivateCopy) else {},
    )
    if others := altered.intersection(recorded):
        originals = trees.entries(
            user_tree.view, store.snapshot_of(user_tree.view, source.top, others)
        )
        state.links |= {path: Link(entry, form_of(top / path)) for path, entry in originals.items()}
    copy = PrivateCopy(folder, user_tree.view, state)
    return copy, copy.record(set(recorded) - altered, indexed=()), lacking


def _state_directory(top: Path, repo: Repo) -> list[str]:
    """The state directory's path, if it lies in the project. A copy must not contain itself."""
    state_dir = repo.scratch.parent
    return [str(state_dir.relative_to(top))] if state_dir.is_relative_to(top) else []


def _leads_out(top: Path, path: str) -> bool:
    link = f"{top}/{path}"
    return os.path.islink(link) and not Path(os.path.realpath(link)).is_relative_to(top)


def _excludes(repo: Repo) -> bytes:
    """The ignore rules that lie outside the tree, weakest first."""
    config = repo.env.get("XDG_CONFIG_HOME") or f"{repo.env.get('HOME', '')}/.config"
    personal = repo.top / (repo.setting("core.excludesFile") or f"{config}/git/ignore")
    sources = (personal, repo.common_dir / "info" / "exclude")
    return b"\n".join(source.read_bytes() for source in sources if source.is_file())
