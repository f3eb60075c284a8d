"""Makes a change between two snapshots a commit in the user's repository."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from openharness_daemon.git import GitError, disk, trees, writer
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import SUBMODULE, TreeEntry

_RULES = ".gitattributes"


def check_name(user_repo: Repo, name: str) -> None:
    is_valid = not user_repo.call("check-ref-format", f"refs/heads/{name}", ok=(0, 1)).returncode
    if not is_valid or name == "HEAD" or name.startswith("-"):
        raise GitError(f"{name!r} is not a valid branch name")
    for other in (ref.removeprefix("refs/heads/") for ref in user_repo.refs("refs/heads")):
        if f"{other}/".startswith(f"{name}/") or name.startswith(f"{other}/"):
            raise GitError(f"a branch named {other!r} already exists")


def create(
    user_repo: Repo,
    store: Repo,
    change: tuple[str, str],
    parent: str | None,
    name: str,
    message: str,
) -> str:
    """Return the commit, which has the change alone, merged onto `parent`. Raises ConflictError."""
    files = trees.changes(store, *change)
    with user_repo.temp_dir() as objects:
        # Objects are made in a temporary folder, so that the repository gains only the commit's.
        building = user_repo.with_variables(GIT_OBJECT_DIRECTORY=str(objects))
        (objects / "info").mkdir()
        (objects / "info" / "alternates").write_bytes(bytes(user_repo.common_dir / "objects"))
        if parent:
            onto = building.text("rev-parse", f"{parent}^{{tree}}")
        else:
            onto = trees.build(building, {})
        _refuse_submodules(building, onto, [file.path for file in files])
        # A file outside a sparse checkout is in no snapshot, and yet it is not new.
        hidden = {line[2:] for line in user_repo.fields("ls-files", "-t", "-z") if line[0] == "S"}
        before = {file.path: file.old for file in files if file.old or file.path not in hidden}
        rules = {p: e for p, e in trees.entries(store, change[1]).items() if Path(p).name == _RULES}
        old = _as_committed(building, store, before, onto, rules)
        new = _as_committed(building, store, {file.path: file.new for file in files}, onto, rules)
        commit = building.as_user().commit(trees.merge(building, old, onto, new), parent, message)
        wanted = f"{commit}\n^{parent}\n" if parent else f"{commit}\n"
        pack = building.call("pack-objects", "-q", "--revs", "--stdout", stdin=wanted.encode())
    user_repo.call("unpack-objects", "-q", stdin=pack.stdout)
    user_repo.call("branch", "--no-track", "--", name, commit)
    return commit


def _refuse_submodules(repo: Repo, tree: str, paths: list[str]) -> None:
    submodules = {
        path for path, entry in trees.entries(repo, tree).items() if entry.mode == SUBMODULE
    }
    if inside := submodules.intersection(above for p in paths for above in disk.folders_above(p)):
        raise GitError(
            f"a branch cannot hold the changes in the submodule {trees.short_list(inside)}; "
            "apply without --branch"
        )


def _as_committed(
    user_repo: Repo,
    store: Repo,
    files: Mapping[str, TreeEntry | None],
    onto: str,
    rules: Mapping[str, TreeEntry],
) -> str:
    """Lay exact files over a tree, through the user's filters and rules for line endings.

    `rules` are the attribute files as the job saw them, since one that encrypts may be uncommitted.
    """
    with user_repo.temp_index() as staging, user_repo.temp_dir() as folder:
        present = {path: entry for path, entry in files.items() if entry}
        _write_out(store, folder, {**rules, **present})
        staging = replace(staging, top=folder)
        staging.call("read-tree", onto)
        staging.for_paths("update-index", "--force-remove", "--stdin", paths=files.keys() - present)
        staging.for_paths("update-index", "--add", "--replace", "--stdin", paths=present)
        return staging.text("write-tree", "--missing-ok")


def _write_out(store: Repo, folder: Path, files: Mapping[str, TreeEntry]) -> None:
    writes = [writer.Write(path, None, entry, None) for path, entry in files.items()]
    writer.apply(replace(store, top=folder), writes, durable=False)
