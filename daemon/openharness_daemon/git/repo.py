"""One working tree, and how git is called in it."""

import io
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from openharness_daemon.errors import Cancelled
from openharness_daemon.git import GitError, GitHungError, run_git
from openharness_daemon.subprocesses import Finished, never

MINIMUM_VERSION = (2, 38)  # That version added `merge-tree --write-tree`.
# A stopped job still needs git to save its work, so a call is ended only after this long.
GRACE_SECONDS = 4.0
BLOBS_AT_ONCE = 32  # This many are held in memory together.
DETACHED = "a detached HEAD"

# Each git program whose version has passed the check, with its modification time.
_recent_programs: set[tuple[str, float]] = set()


class NoRepositoryError(Exception):
    """No repository tracks the directory. The message says why."""


@dataclass(frozen=True)
class Repo:
    top: Path
    git_dir: Path
    common_dir: Path
    scratch: Path
    env: Mapping[str, str] = field(repr=False)
    umask: int = 0o022  # The user's umask differs from the daemon's.
    variables: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 600  # This limits each call. A filter may have to download large files.
    stopped: Callable[[], bool] = never
    # Objects never change, so the output of a diff between two ids can be reused.
    diffs: dict[tuple[str, str], list[str]] = field(default_factory=dict, repr=False)

    def call(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> Finished:
        # Naming both directories keeps git from falling through to an enclosing repository
        # when a teammate has removed the .git of its copy.
        place = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.top)}
        grace_ends = time.monotonic() + GRACE_SECONDS
        try:
            return run_git(
                *args,
                cwd=self.top,
                env=self.env,
                variables={**place, **self.variables},
                stdin=stdin,
                ok=ok,
                seconds=max(self.seconds, GRACE_SECONDS),
                cancelled=lambda: self.stopped() and time.monotonic() > grace_ends,
                umask=self.umask,
            )
        except Cancelled:
            raise GitHungError(f"git {args[0]} was ended; does a filter hang?") from None

    def text(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.call(*args, stdin=stdin, ok=ok).stdout).removesuffix("\n")

    def fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """Return the output of a command that was given -z."""
        return os.fsdecode(self.call(*args, stdin=stdin).stdout).split("\0")[:-1]

    def for_paths(self, *args: str, paths: Iterable[str]) -> list[str]:
        """Run a command that reads paths from its input, unless there are none."""
        stdin = b"".join(os.fsencode(path) + b"\0" for path in paths)
        return self.fields(args[0], "-z", *args[1:], stdin=stdin) if stdin else []

    @contextmanager
    def temp_dir(self) -> Iterator[Path]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            yield Path(name)

    @contextmanager
    def temp_index(self) -> Iterator["Repo"]:
        """Yield this repository with an empty index of its own."""
        with self.temp_dir() as directory:
            yield self.with_variables(GIT_INDEX_FILE=str(directory / "index"))

    def with_variables(self, **variables: str) -> "Repo":
        return replace(self, variables={**self.variables, **variables})

    def checkout(self) -> str:
        """The branch's name, or words for a detached HEAD that differ with its commit."""
        name = self.text("symbolic-ref", "-q", "HEAD", ok=(0, 1)).removeprefix("refs/heads/")
        return name or f"{DETACHED} at {self.text('rev-parse', 'HEAD')[:12]}"

    def setting(self, name: str, kind: str = "path") -> str:
        return self.text("config", f"--type={kind}", name, ok=(0, 1))

    def blobs(self, ids: Sequence[str]) -> Iterator[bytes]:
        for start in range(0, len(ids), BLOBS_AT_ONCE):
            asked = "".join(f"{blob}\n" for blob in ids[start : start + BLOBS_AT_ONCE])
            answer = io.BytesIO(self.call("cat-file", "--batch", stdin=asked.encode()).stdout)
            while header := answer.readline().split():
                if header[1] != b"blob":
                    raise GitError(f"git has lost the object {header[0].decode()}")
                yield answer.read(int(header[2]))
                answer.read(1)

    def resolve(self, revision: str) -> str | None:
        return self.text("rev-parse", "-q", "--verify", f"{revision}^{{commit}}", ok=(0, 1)) or None

    def commit(self, tree: str, parent: str | None = None, message: str = "openharness") -> str:
        parents, text = ("-p", parent) if parent else (), message.encode(errors="replace")
        return self.text("commit-tree", "--no-gpg-sign", *parents, tree, stdin=text)

    def as_user(self) -> "Repo":
        """Commit in the user's name, or in ours where git does not know the user."""
        identity = {}
        for field_name in ("NAME", "EMAIL"):
            configured = self.text("config", f"user.{field_name}", ok=(0, 1))
            for name in (f"GIT_AUTHOR_{field_name}", f"GIT_COMMITTER_{field_name}"):
                if value := self.env.get(name, configured):
                    identity[name] = value
        return self.with_variables(**identity)

    def identity(self) -> str:
        """A text that stays when the repository moves within a disk, and differs for a clone."""
        made = self.common_dir / "description"  # Only `git init` writes it.
        return f"{self.git_dir.stat().st_ino} {made.stat().st_mtime_ns if made.exists() else 0}"

    def object_format(self) -> str:
        return self.text("rev-parse", "--show-object-format")

    def inner(self, path: str) -> "Repo | None":
        """The repository of a submodule, if it is checked out."""
        if not os.path.lexists(self.top / path / ".git"):
            return None
        git_dir, common_dir = _paths(self.top / path, self.env, "--git-dir", "--git-common-dir")
        return replace(self, top=self.top / path, git_dir=git_dir, common_dir=common_dir)

    def set_refs(self, refs: Mapping[str, str | None]) -> None:
        """Move the refs in one transaction. None deletes."""
        lines = (f"update {r} {to}\n" if to else f"delete {r}\n" for r, to in refs.items())
        self.call("update-ref", "--stdin", stdin=os.fsencode("".join(lines)))

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self.text("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        return dict(line.split(" ") for line in lines.split("\n") if line)


def locate(project: Path, env: Mapping[str, str], scratch: Path, umask: int = 0o022) -> Repo:
    """Return the repository around a project, if git is recent enough to work on it."""
    if not any((folder / ".git").exists() for folder in (project, *project.parents)):
        raise NoRepositoryError("the project is not in a git repository")
    _check_version(env)
    try:
        top, *git_dirs = _paths(project, env, "--show-toplevel", "--git-dir", "--git-common-dir")
    except GitError as error:
        if "not a git repository (or any" in str(error):
            raise NoRepositoryError("the project is not in a git repository") from None
        raise
    if top != project:
        if top in (Path("/"), Path(env.get("HOME", "/")).resolve()):
            raise NoRepositoryError(f"the repository at {top} is not the project's own")
        if not run_git("check-ignore", "-q", ".", cwd=project, env=env, ok=(0, 1)).returncode:
            raise NoRepositoryError(f"the repository at {top} ignores the project")
    return Repo(top, git_dirs[0], git_dirs[1], scratch, env, umask)


def _paths(folder: Path, env: Mapping[str, str], *options: str) -> list[Path]:
    """Ask `git rev-parse` for one path for each option."""

    def ask(*asked: str) -> str:
        return os.fsdecode(run_git("rev-parse", *asked, cwd=folder, env=env).stdout)[:-1]

    paths = ask(*options).split("\n")
    if len(paths) != len(options):  # A path holds a line break.
        paths = [ask(option) for option in options]
    return [(folder / path).resolve() for path in paths]


def _check_version(env: Mapping[str, str]) -> None:
    program = shutil.which("git", path=env.get("PATH"))
    if program and (program, os.path.getmtime(program)) in _recent_programs:
        return
    said = run_git("--version", cwd="/", env=env).stdout.decode(errors="replace").strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < MINIMUM_VERSION:
        found, needed = said.replace("version ", ""), ".".join(map(str, MINIMUM_VERSION))
        raise GitError(f"{found} is too old: jobs need git {needed} or later")
    if program:
        _recent_programs.add((program, os.path.getmtime(program)))
