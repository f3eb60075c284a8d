"""Gives a copy of a working tree a repository of its own, with the project's history.

It reads the user's objects where they are, and has its own refs, index, settings and stash.
"""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from openharness_daemon.git import COPY_OF, OFFLINE
from openharness_daemon.git.repo import Repo

# These settings are not copied. They name a path, run a program, or include a file that was read.
_NOT_COPIED = re.compile(
    r"core\.(worktree|bare|hookspath|fsmonitor|splitindex|untrackedcache|sharedrepository)"
    r"|extensions\.(worktreeconfig|refstorage|relativeworktrees)|include(if\..*)?\.path"
    r"|remote\..*\.pushurl|lfs\.storage",
    re.DOTALL,
)
_OWN_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    # A copied file keeps its size and its mtime, so git need not read it again.
    "core.checkStat": "minimal",
    "core.trustctime": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
START_REF = "refs/openharness/start"  # It names the commit that the copy began with.
_OF_THE_REPOSITORY = ("info/exclude", "info/attributes", "shallow")
_OF_THE_CHECKOUT = ("index", "sharedindex.*", "info/sparse-checkout", "git-crypt/keys/*")


def attach(user_repo: Repo, top: Path) -> None:
    """Create `top/.git`, and commit uncommitted work there, so that `git reset` cannot drop it."""
    git_dir = top / ".git"
    for folder in ("objects/info", "refs"):
        (git_dir / folder).mkdir(parents=True)
    objects = os.fsencode(user_repo.common_dir / "objects")
    (git_dir / "objects/info/alternates").write_bytes(b'"%b"\n' % _escaped(objects))
    branch = user_repo.text("symbolic-ref", "-q", "HEAD", ok=(0, 1))
    head = f"ref: {branch}" if branch else user_repo.text("rev-parse", "HEAD")
    (git_dir / "HEAD").write_bytes(os.fsencode(f"{head}\n"))
    refs = user_repo.refs("refs/heads", "refs/tags", "refs/remotes")
    lines = "".join(f"{target} {name}\n" for name, target in refs.items())
    (git_dir / "packed-refs").write_bytes(os.fsencode(lines))
    (git_dir / COPY_OF).write_bytes(bytes(user_repo.common_dir))
    (git_dir / "config").write_bytes(_settings(user_repo))
    for source, names in (
        (user_repo.common_dir, _OF_THE_REPOSITORY),
        (user_repo.git_dir, _OF_THE_CHECKOUT),
    ):
        for file in (file for name in names for file in source.glob(name) if file.is_file()):
            copy = git_dir / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy)  # Git compares the index's mtime with those of the files.
    _commit_everything(own_repo(user_repo, top))


def own_repo(like: Repo, top: Path) -> Repo:
    return replace(like, top=top, git_dir=top / ".git", common_dir=top / ".git", variables=OFFLINE)


def _commit_everything(own: Repo) -> None:
    # An untracked repository without a commit is an error, and no reason to stop.
    own.call("add", "-A", "--sparse", "--ignore-errors", ok=(0, 1))
    tree, head = own.text("write-tree", "--missing-ok"), own.resolve("HEAD")
    if not head or tree != own.text("rev-parse", f"{head}^{{tree}}"):
        head = own.commit(tree, head, "Uncommitted work, as the job found it\n")
    own.set_refs({"HEAD": head, START_REF: head})


def _settings(user_repo: Repo) -> bytes:
    fields = user_repo.fields("config", "--list", "--show-scope", "-z")
    settings = []
    for scope, setting in zip(fields[::2], fields[1::2], strict=True):
        name, has_value, value = setting.partition("\n")
        # A global file may give an identity to the user's folder alone.
        is_wanted = scope in ("local", "worktree") or name in ("user.name", "user.email")
        if is_wanted and not _NOT_COPIED.fullmatch(name):
            settings.append((name, value if has_value else "true"))
        if name.startswith("remote.") and name.endswith(".url"):
            settings.append((f"{name.removesuffix('.url')}.pushurl", os.devnull))
    return b"".join(_setting(*setting) for setting in (*settings, *_OWN_SETTINGS.items()))


def _setting(name: str, value: str) -> bytes:
    section, _, rest = os.fsencode(name).partition(b".")
    subsection, has_subsection, key = rest.rpartition(b".")
    header = b'%b "%b"' % (section, _escaped(subsection)) if has_subsection else section
    return b'[%b]\n%b = "%b"\n' % (header, key, _escaped(os.fsencode(value)))


def _escaped(text: bytes) -> bytes:
    return text.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
