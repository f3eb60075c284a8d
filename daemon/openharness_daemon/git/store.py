"""The store: a git repository of ours, in the state directory, that holds snapshots.

A snapshot is a git tree of files exactly as they are on disk. No setting, filter or line-ending
rule of the user's applies to it, and it shares no object with the user's repository.
"""

import hashlib
import os
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from openharness_daemon.git import GitError, GitHungError, disk, run_git
from openharness_daemon.git.repo import Repo

_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol\n"
_SETTINGS = """\
[core]
ignoreCase = false
bigFileThreshold = 1024g
"""  # Git would pack a big file, and only loose objects are pruned.
_NO_OTHER_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# A snapshot's objects are written before the ref that keeps them.
UNREFERENCED_SECONDS = 3600
_CREATING = threading.Lock()


def name_for(repo: Repo) -> str:
    """The jobs of one repository share a store, and so the files that they have in common."""
    digest = hashlib.sha256(os.fsencode(f"{repo.common_dir} {repo.object_format()}"))
    return f"{digest.hexdigest()[:12]}.git"


def at(path: Path, scratch: Path, env: Mapping[str, str]) -> Repo:
    plain = {name: value for name, value in env.items() if not name.startswith("GIT_")}
    return Repo(path, path, path, scratch, plain, umask=0o077, variables=_NO_OTHER_SETTINGS)


def create(store: Repo, object_format: str) -> None:
    """Create the store, unless it exists."""
    with _CREATING:
        if (attributes := store.git_dir / "info" / "attributes").exists():
            return
        store.git_dir.parent.mkdir(exist_ok=True)
        options = ("-q", "--bare", "--template=", f"--object-format={object_format}")
        run_git("init", *options, str(store.git_dir), cwd="/", env=store.env, umask=store.umask)
        with open(store.git_dir / "config", "a", encoding="utf-8") as config:
            config.write(_SETTINGS)
        attributes.parent.mkdir(exist_ok=True)
        attributes.with_suffix(".new").write_text(_ATTRIBUTES, encoding="utf-8")
        attributes.with_suffix(".new").rename(attributes)


def view(store: Repo, top: Path, index: Path, settings: Mapping[str, str]) -> Repo:
    """The store with the folder `top` as its working tree. The index caches unchanged files."""
    variables = {"GIT_INDEX_FILE": str(index), "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (name, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return replace(store, top=top).with_variables(**variables)


def snapshot(tree: Repo, paths: Iterable[str], indexed: Iterable[str] | None = None) -> str:
    """Record the files at these paths of a `view`, and no others.

    A caller that has just listed the view's index passes that as `indexed`.
    """
    wanted = set(paths)
    try:
        return _record(tree, wanted, indexed)
    except GitHungError:
        raise
    except GitError:  # Git fails on a file that is cut short or removed while it reads it.
        return _record(tree, wanted, None)


def snapshot_of(store: Repo, top: Path, paths: Iterable[str]) -> str:
    """A snapshot of a few files in any folder."""
    with store.temp_dir() as directory:
        return snapshot(view(store, top, directory / "index", {}), paths, indexed=())


def _record(tree: Repo, paths: set[str], indexed: Iterable[str] | None) -> str:
    found = disk.statuses(tree.top, paths)
    respelled = disk.spellings(tree.top, found)
    present = {
        respelled.get(path, path)
        for path in found
        if os.access(f"{tree.top}/{path}", os.R_OK, follow_symlinks=False)
    }
    gone = set(tree.fields("ls-files", "-z") if indexed is None else indexed) - present
    tree.for_paths("update-index", "--force-remove", "--stdin", paths=gone)
    # With --remove, a file may vanish between the listing and this call.
    options = ("--add", "--remove", "--replace", "--stdin")
    tree.for_paths("update-index", *options, paths=sorted(present))
    return tree.text("write-tree")


def prune(store: Repo) -> None:
    """Delete the content that no ref needs any more."""
    store.call("prune", f"--expire=@{int(time.time()) - UNREFERENCED_SECONDS}")
