"""Reads a repository's commits. It writes nothing and fetches nothing."""

import codecs
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.errors import NotFound
from openharness_daemon.git import OFFLINE, GitError, run_git

SECONDS = 120  # Blaming a large file with a long history is slow.
QUICK_SECONDS = 5
MOST_PATHS_NAMED = 500  # A command line is limited, so past this git lists every path.
_AMEND = "commit (amend)"
# The colon keeps the last line, which git would leave out for an empty subject.
_COMMIT_FORMAT = "--format=%H%n%T%n%P%n%ae%n%at%n%ct%n:%s"


class Commit(NamedTuple):
    id: str
    tree: str
    parents: str
    email: str
    authored: int
    committed: int
    subject: str


class Hunk(NamedTuple):
    line: int
    length: int
    commit: str | None  # It is None for lines that are not committed.
    path: str  # This is the file's name in that commit.
    author: str = ""


@dataclass
class Log:
    top: Path
    shallow_file: Path
    cancelled: Callable[[], bool]

    @classmethod
    def around(cls, folder: str, cancelled: Callable[[], bool]) -> "Log":
        asked = ("--path-format=absolute", "--git-path", "shallow", "--show-toplevel")
        try:
            said = run_git("rev-parse", *asked, cwd=folder, cancelled=cancelled).stdout
        except GitError as error:
            if "not a git repository" in str(error):
                raise NotFound(f"{folder} is not in a git repository") from None
            raise
        shallow, top = os.fsdecode(said).removesuffix("\n").split("shallow\n", 1)
        return cls(Path(top), Path(f"{shallow}shallow"), cancelled)

    def cut_off(self) -> set[str]:
        """The oldest commits of a shallow clone, which seem to have added every file."""
        return set(self.shallow_file.read_text().split()) if self.shallow_file.exists() else set()

    def resolve(self, revision: str) -> str:
        # This takes two steps, since `:/text` would take the suffix for a part of its text.
        for suffix in ("", "^{commit}"):
            asked = ("--verify", "-q", "--end-of-options", revision + suffix)
            found = self._text("rev-parse", *asked, ok=(0, 1, 128)).strip()
            if not found.isalnum():
                hint = "; this clone is shallow" if self.cut_off() else ""
                raise NotFound(f"{revision!r} names no commit in {self.top}{hint}")
            revision = found
        return revision

    def commits(self, ids: Collection[str]) -> list[Commit]:
        """Return the commits that the repository has. An id may be abbreviated."""
        if not ids:
            return []
        asked = "".join(f"{one}\n" for one in ids)
        options = ("--ignore-missing", "--no-walk", "--no-commit-header", _COMMIT_FORMAT, "--stdin")
        lines = self._text("rev-list", *options, stdin=asked).split("\n")[:-1]
        found = []
        for start in range(0, len(lines), len(Commit._fields)):
            name, tree, parents, email, authored, committed, subject = lines[start : start + 7]
            times = int(authored or 0), int(committed or 0)
            found.append(Commit(name, tree, parents, email, *times, subject[1:]))
        return found

    def files_of(self, commit: str) -> list[str]:
        """List a commit's files. For a merge, list only those that differ from every parent."""
        options = ("-r", "-z", "-c", "--root", "--no-commit-id", "--no-renames", "--name-only")
        return self._text("diff-tree", *options, commit).split("\0")[:-1]

    def changes(self, tip: str, paths: Collection[str], since: int) -> Iterator[tuple[str, str]]:
        """Each commit with each path that it changed, children before their parents."""
        named = paths if len(paths) <= MOST_PATHS_NAMED else ()
        walk = ("--topo-order", "--ignore-missing", f"--max-age={max(since, 0)}")
        listed = self._text("rev-list", *walk, tip, "--", *named)
        options = ("--stdin", "-r", "-z", "-c", "--root", "--no-renames", "--raw")
        fields = iter(self._text("diff-tree", *options, "--", *named, stdin=listed).split("\0"))
        commit = ""
        for field in fields:
            if field.startswith(":"):
                yield commit, next(fields)
            else:
                commit = field

    def amended(self) -> set[str]:
        """The commits that `git commit --amend` made in this working tree."""
        lines = self._text("log", "-g", "--format=%H %gs", "HEAD", "--", ok=(0, 128)).split("\n")
        return {line.split()[0] for line in lines if line.partition(" ")[2].startswith(_AMEND)}

    def blame(self, path: str, line: int | None) -> list[Hunk] | None:
        """Return None for a file that git does not know yet."""
        only = (f"-L{line},{line}",) if line else ()
        try:
            said = self._text("blame", "--incremental", "--no-textconv", *only, "--", path)
        except GitError as error:
            if "no such path" in str(error) or "no such ref" in str(error):
                return None
            raise
        hunks, authors, header = [], dict[str, str](), list[str]()
        for text in said.split("\n")[:-1]:
            key, _, value = text.partition(" ")
            if not header:
                header = text.split()
            elif key == "author":
                authors[header[0]] = value
            elif key == "filename":
                commit = header[0] if header[0].strip("0") else None
                place = (int(header[2]), int(header[3]))
                hunks.append(Hunk(*place, commit, _unquoted(value), authors[header[0]]))
                header = []
        return sorted(hunks)

    def _text(self, *args: str, stdin: str = "", ok: tuple[int, ...] = (0,)) -> str:
        done = run_git(
            *args,
            cwd=self.top,
            variables=OFFLINE | {"GIT_LITERAL_PATHSPECS": "1"},
            stdin=stdin.encode(),
            ok=ok,
            seconds=SECONDS,
            cancelled=self.cancelled,
        )
        return os.fsdecode(done.stdout)


def last_commit_times(
    top: str, files: Collection[str], since: int, cancelled: Callable[[], bool]
) -> dict[str, int]:
    """Map absolute paths to the time of their last commit since then. Empty if git fails."""
    named = files if len(files) <= MOST_PATHS_NAMED else ()
    options = ("-z", "--name-only", "--no-renames", "--root", "--no-follow", "--format=/%ct")
    try:
        done = run_git(
            *("log", *options, f"--max-age={since}", "HEAD", "--", *named),
            cwd=top,
            variables=OFFLINE | {"GIT_LITERAL_PATHSPECS": "1"},
            seconds=QUICK_SECONDS,
            cancelled=cancelled,
        )
    except GitError:
        return {}
    times: dict[str, int] = {}
    at = 0
    for field in os.fsdecode(done.stdout).split("\0"):
        if field.startswith("/"):  # No path in a repository starts with a slash.
            at = int(field[1:])
        else:
            times.setdefault(os.path.join(top, field.removeprefix("\n")), at)
    return times


def _unquoted(name: str) -> str:
    if not name.startswith('"'):
        return name
    return os.fsdecode(codecs.decode(name[1:-1], "unicode_escape").encode("latin-1"))
