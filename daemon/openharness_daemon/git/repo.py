"""One working tree, and how git is called in it."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

MINIMUM_VERSION = (2, 38)  # merge-tree --write-tree

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.ignoreStat=false",
    "merge.directoryRenames=false",
    "submodule.recurse=false",
)
_PREFIX = ["git", *(word for setting in _SETTINGS for word in ("-c", setting))]
_FIXED_ENV = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_AUTHOR_NAME": "OpenHarness",
    "GIT_AUTHOR_EMAIL": "openharness@localhost",
    "GIT_COMMITTER_NAME": "OpenHarness",
    "GIT_COMMITTER_EMAIL": "openharness@localhost",
}
# These say where git and the user's settings are. The rest could point at another repository.
_KEPT_ENV = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"}


class GitError(Exception):
    """Git failed, or the repository is in a state that a job cannot work on."""


class NoRepositoryError(Exception):
    """No repository tracks the directory. The message says why."""


@dataclass(frozen=True)
class Repo:
    top: Path
    git_dir: Path
    common_dir: Path
    scratch: Path
    env: Mapping[str, str] = field(repr=False)
    umask: int = 0o022  # the user's, which the daemon does not share
    index: Path | None = None

    def call(
        self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)
    ) -> subprocess.CompletedProcess[bytes]:
        if not self.top.is_dir():
            raise GitError(f"{self.top} is gone")
        # Naming both directories keeps git from falling through to an enclosing repository
        # when a teammate has removed its worktree's .git file.
        place = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.top)}
        if self.index:
            place["GIT_INDEX_FILE"] = str(self.index)
        done = _run(args, self.top, _git_env(self.env) | place, stdin, self.umask)
        if done.returncode not in ok:
            raise _failure(args[0], done)
        return done

    def text(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.call(*args, stdin=stdin, ok=ok).stdout).removesuffix("\n")

    def fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """Return the output of a command that was given -z."""
        return os.fsdecode(self.call(*args, stdin=stdin).stdout).split("\0")[:-1]

    @contextmanager
    def temp_dir(self) -> Iterator[Path]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            yield Path(name)

    @contextmanager
    def temp_index(self) -> Iterator["Repo"]:
        """Yield this repository with an empty index of its own."""
        with self.temp_dir() as directory:
            yield replace(self, index=directory / "index")

    def branch(self) -> str | None:
        name = self.text("symbolic-ref", "-q", "HEAD", ok=(0, 1))
        return name.removeprefix("refs/heads/") or None

    def resolve(self, revision: str) -> str | None:
        return self.text("rev-parse", "-q", "--verify", f"{revision}^{{commit}}", ok=(0, 1)) or None

    def commit(self, tree: str, parent: str | None = None) -> str:
        parents = ("-p", parent) if parent else ()
        return self.text("commit-tree", "--no-gpg-sign", "-m", "openharness", *parents, tree)

    def set_refs(self, refs: Mapping[str, str | None]) -> None:
        """Move the refs in one transaction. None deletes."""
        lines = (f"update {r} {to}\n" if to else f"delete {r}\n" for r, to in refs.items())
        self.call("update-ref", "--stdin", stdin=os.fsencode("".join(lines)))

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self.text("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        return dict(line.split(" ") for line in lines.split("\n") if line)


def nul_separated(items: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)


def locate(project: Path, env: Mapping[str, str], scratch: Path, umask: int = 0o022) -> Repo:
    """Return the repository around a project, if git is recent enough to work on it."""
    if not any((folder / ".git").exists() for folder in (project, *project.parents)):
        raise NoRepositoryError("the project is not in a git repository")
    git_env = _git_env(env)
    _check_version(project, git_env)

    def path_of(option: str) -> Path:
        done = _run(("rev-parse", option), project, git_env)
        if b"not a git repository (or any" in done.stderr:
            raise NoRepositoryError("the project is not in a git repository")
        if done.returncode:
            raise _failure("rev-parse", done)
        return (project / os.fsdecode(done.stdout).removesuffix("\n")).resolve()

    top = path_of("--show-toplevel")
    if top != project:
        if top in (Path("/"), Path(env.get("HOME", "/")).resolve()):
            raise NoRepositoryError(f"the repository at {top} is not the project's own")
        if _run(("check-ignore", "-q", "."), project, git_env).returncode == 0:
            raise NoRepositoryError(f"the repository at {top} ignores the project")
    return Repo(top, path_of("--git-dir"), path_of("--git-common-dir"), scratch, env, umask)


def _check_version(cwd: Path, env: Mapping[str, str]) -> None:
    needed = "jobs need git {}.{} or later".format(*MINIMUM_VERSION)
    if not shutil.which("git", path=env.get("PATH")):
        raise GitError(f"git is not on PATH, and {needed}")
    found = re.search(rb"(\d+)\.(\d+)[.\d]*", _run(("--version",), cwd, env).stdout)
    if not found:
        raise GitError(f"`git --version` names no version, and {needed}")
    if (int(found[1]), int(found[2])) < MINIMUM_VERSION:
        raise GitError(f"git {found[0].decode()} is too old: {needed}")


def _git_env(env: Mapping[str, str]) -> dict[str, str]:
    kept = {k: v for k, v in env.items() if not k.startswith("GIT_") or k in _KEPT_ENV}
    return kept | _FIXED_ENV


def _run(
    args: tuple[str, ...], cwd: Path, env: Mapping[str, str], stdin: bytes = b"", umask: int = -1
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        [*_PREFIX, *args], cwd=cwd, env=env, input=stdin, capture_output=True, umask=umask
    )


def _failure(command: str, done: subprocess.CompletedProcess[bytes]) -> GitError:
    said = " ".join(done.stderr.decode(errors="replace").split())[-500:]
    return GitError(f"git {command} failed: {said or f'exit code {done.returncode}'}")
