"""Which files a project has, apart from ignored and vendored ones."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from openharness_daemon.builder.analysis.model import ROOT, join, parent
from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.git import GitError, run_git
from openharness_daemon.teams.files import read_text

# This is several times the Linux kernel. More files mean a home directory or a disk.
MAX_FILES = 300_000
MAX_DEPTH = 64
GIT_SECONDS = 120

_NOT_OWN_CODE = frozenset(
    {"node_modules", "bower_components", "vendor", "_vendor", "vendored", "third_party"}
    | {"third-party", "thirdparty", "site-packages", "venv", "__pycache__", "Pods"}
    | {"generated", "__generated__", "htmlcov"}
)
# A folder such as zlib-1.3.1 holds a copy of another project's release.
_VERSIONED = re.compile(r"[a-z]-\d+\.\d+\.\d+$")
# Beside a dependency file these folders hold build output. Deeper down they are ordinary names.
_OUTPUT = frozenset({"build", "dist", "target", "out", "coverage"})
_PACKAGE_FILES = ("package.json", "pyproject.toml", "Cargo.toml", "pom.xml", "build.gradle")

Matcher = Callable[[str], bool | None]


class Listing:
    """A project's files, and the warnings from reading them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.warnings: list[str] = []
        self._is_included = cache(self._judge_directory)
        listed = _git_files(root)
        self.in_git = listed is not None
        found = listed if listed is not None else self._walk(ROOT, [])
        self.paths: list[str] = []
        for path in found:
            if not self._is_included(parent(path)):
                continue
            if not path.isprintable() and not path.replace("\u3000", "").isprintable():
                self.warn(ascii(path), "its name is not printable text, so it was skipped")
                continue
            self.paths.append(path)
            if len(self.paths) > MAX_FILES:
                raise OpenHarnessError(
                    f"{root} has more than {MAX_FILES:,} files; name one project with --project"
                )
        self._drop_marked()
        self._known = set(self.paths)
        self.paths = sorted(self._known)

    def __contains__(self, path: str) -> bool:
        return path in self._known

    def warn(self, path: str, message: str) -> None:
        self.warnings.append(f"{path}: {message}")

    def text(self, path: str) -> str:
        """The file's text, or "" if it is missing or unreadable, or links out of the project."""
        try:
            if not Path(os.path.realpath(self.root / path)).is_relative_to(self.root):
                raise OSError(errno.EXDEV, "it links out of the project")
            return read_text(self.root / path)
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as error:
            self.warn(path, f"skipped: {error.strerror}")
            return ""

    def _judge_directory(self, directory: str) -> bool:
        if directory == ROOT:
            return True
        above, name = parent(directory), directory.rpartition("/")[2]
        if directory.count("/") >= MAX_DEPTH:
            return False
        if name in _NOT_OWN_CODE or (name.startswith(".") and name != ".github"):
            return False
        if above != ROOT and _VERSIONED.search(name):
            return False
        if name in _OUTPUT and not os.path.exists(self.root / directory / "__init__.py"):
            beside = (self.root / above / file for file in _PACKAGE_FILES)
            if above == ROOT or any(map(os.path.exists, beside)):
                return False
        return self._is_included(above)

    def _walk(self, directory: str, ignores: list[tuple[int, Matcher]]) -> Iterator[str]:
        try:
            with os.scandir(self.root / directory) as found:
                entries = list(found)
        except OSError as error:
            self.warn(directory, f"skipped: {error.strerror}")
            return
        names = {entry.name for entry in entries}
        if "pyvenv.cfg" in names and directory != ROOT:
            return
        if ".gitignore" in names:
            lines = self.text(join(directory, ".gitignore")).splitlines()
            ignores = [(len(join(directory, "")), _matcher(lines)), *ignores]
        for entry in entries:
            path, is_folder = join(directory, entry.name), entry.is_dir(follow_symlinks=False)
            slash = "/" if is_folder else ""
            # The nearest .gitignore that mentions the path decides.
            verdicts = (match(path[start:] + slash) for start, match in ignores)
            if next((verdict for verdict in verdicts if verdict is not None), False):
                continue
            if not is_folder:
                yield path
            elif self._is_included(path):
                yield from self._walk(path, ignores)

    def _drop_marked(self) -> None:
        """Leaves out what .gitattributes marks as generated or vendored."""
        marks = {f"linguist-{k}{end}" for k in ("generated", "vendored") for end in ("", "=true")}
        rows = (line.split() for line in self.text(".gitattributes").splitlines())
        if patterns := [row[0] for row in rows if marks.intersection(row[1:])]:
            marked = _matcher(patterns)
            self.paths = [path for path in self.paths if not marked(path)]


def _matcher(lines: list[str]) -> Matcher:
    from pathspec import GitIgnoreSpec  # It is slow to import, and git usually does this work.

    def is_valid(line: str) -> bool:
        try:
            return bool(GitIgnoreSpec.from_lines([line]))
        except (ValueError, re.error):
            return False

    spec = GitIgnoreSpec.from_lines(filter(is_valid, lines))
    return lambda path: spec.check_file(path).include


def _git_files(root: Path) -> list[str] | None:
    """The result is None outside a repository, and in a directory that its repository ignores."""
    arguments = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    ceiling = {"GIT_CEILING_DIRECTORIES": os.path.expanduser("~")}
    try:
        listed = run_git(*arguments, cwd=root, variables=ceiling, seconds=GIT_SECONDS).stdout
    except GitError:
        return None
    if not listed and not os.path.lexists(root / ".git"):
        return None
    return os.fsdecode(listed).split("\0")[:-1]
