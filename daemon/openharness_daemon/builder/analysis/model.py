"""What an analysis finds. These are plain dataclasses, so that the worker needs no pydantic."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from openharness_daemon.builder.knowledge import LANGUAGES, Framework

ROOT = "."


class SourceFile(NamedTuple):
    path: str
    language: str
    lines: int
    kind: str
    """`code`, `test`, or `extra` for examples, documentation and fixtures."""


@dataclass
class Package:
    """One dependency file."""

    path: str
    ecosystem: str
    name: str = ""
    description: str = ""
    runtime: set[str] = field(default_factory=set)
    development: set[str] = field(default_factory=set)
    """The development dependencies, and the optional ones."""
    scripts: dict[str, str] = field(default_factory=dict)
    tools: set[str] = field(default_factory=set)
    """Tools that the file configures, such as `ruff` or `pnpm`."""
    requires: str = ""
    """The language version, such as "Go 1.22"."""
    test_option: str = ""
    """The installer's option that brings the test runner, such as `--group tests`."""
    entry: str = ""
    """The file that is loaded when the package is imported."""
    workspace: bool = False
    published: bool = False
    executable: bool = False

    @property
    def directory(self) -> str:
        folder = parent(self.path)
        return re.sub(r"(^|/)(requirements|gradle(/.*)?)$", "", folder) or ROOT


@dataclass
class Toolchain:
    """How one part of the project is checked. Commands run in `directory`."""

    directory: str
    ecosystem: str
    source: str
    test: str = ""
    lint: list[str] = field(default_factory=list)
    one_test: str = ""
    """How to run a single test, with placeholders in angle brackets."""
    generate: str = ""
    """What turns a changed database model into migrations or code, and touches no real data."""
    setup: str = ""
    """What a fresh checkout needs before its tests run."""
    enter: str = ""
    """What goes before a command so that it runs in the project's environment."""
    tools: list[str] = field(default_factory=list)
    """Formatters and the like, for teammates that edit."""
    not_installed: list[str] = field(default_factory=list)
    """The commands of `lint` and `tools` that cannot start here, although the tests can."""
    obstacle: str = ""
    """Why the test command cannot run on this machine."""
    doubt: str = ""
    """Why the test command may be the wrong one."""


@dataclass
class FrameworkUse:
    framework: Framework
    source: str
    files: list[str]
    """The code that uses it, largest first."""


@dataclass
class Directory:
    path: str
    language: str
    files: int
    lines: int
    largest: list[str]
    """Its largest files."""
    whole: bool
    """False if its subdirectories are listed by themselves."""
    about: str = ""


@dataclass
class Expertise:
    """A specialty that the project calls for."""

    key: str
    score: float = 0
    share: float = 0
    """How much of the code uses it or lies in its places."""
    evidence: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    """Files, and directories with a trailing slash."""
    examples: list[str] = field(default_factory=list)
    migrations: list[str] = field(default_factory=list)
    covered_by: str = ""
    """The path of one of the user's agents that has this expertise."""


@dataclass
class ExistingAgent:
    name: str
    path: str
    description: str
    generated: bool


@dataclass
class Tests:
    files: int = 0
    globs: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    helpers: list[str] = field(default_factory=list)
    inline: bool = False
    """Whether tests also sit inside the files that they test."""
    untested: list[str] = field(default_factory=list)


@dataclass
class Conventions:
    rules: dict[str, list[str]] = field(default_factory=dict)
    """Lines from each instruction file."""
    tooling: list[str] = field(default_factory=list)


@dataclass
class Analysis:
    name: str
    description: str
    in_git: bool
    languages: dict[str, int]
    """Lines by language, the primary one first."""
    files: int
    code_files: int
    structure: list[Directory]
    roots: list[str]
    """Places that together hold all the code."""
    folders: list[str]
    packages: list[Package]
    frameworks: list[FrameworkUse]
    tests: Tests
    conventions: Conventions
    agents: list[ExistingAgent]
    generated: list[str]
    hot_spots: dict[str, int]
    """The files that agents edited most, each with its number of sessions."""
    toolchains: list[Toolchain] = field(default_factory=list)
    areas: dict[str, Expertise] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def language(self) -> str:
        return next(iter(self.languages), "")

    @property
    def ecosystem(self) -> str:
        return LANGUAGES[self.language].ecosystem if self.language else ""

    @property
    def lines(self) -> int:
        return sum(self.languages.values())

    @property
    def size(self) -> str:
        if self.files >= 500 or self.lines >= 50_000:
            return "large"
        if self.files >= 60 or self.lines >= 5_000:
            return "medium"
        return "small" if self.files else "empty"

    @property
    def package_directories(self) -> list[str]:
        return sorted({package.directory for package in self.packages} - {ROOT})

    @property
    def monorepo(self) -> bool:
        return len(self.package_directories) > 1

    @property
    def gaps(self) -> list[Expertise]:
        """The areas that none of the user's agents covers, the most pressing first."""
        uncovered = (area for area in self.areas.values() if not area.covered_by)
        return sorted(uncovered, key=lambda area: -area.score)


def parent(path: str) -> str:
    return path.rpartition("/")[0] or ROOT


def ancestors(folder: str) -> Iterator[str]:
    """The folder and the folders above it, without the root."""
    while folder != ROOT:
        yield folder
        folder = parent(folder)


def join(directory: str, name: str) -> str:
    return name if directory == ROOT else f"{directory}/{name}"


def is_within(path: str, directory: str) -> bool:
    return directory == ROOT or f"{path}/".startswith(directory.rstrip("/") + "/")


def in_places(places: list[str], path: str) -> bool:
    """Whether the path is one of the files, or lies in one of the directories."""
    return any(path.startswith(place) if place.endswith("/") else path == place for place in places)


def from_root(directory: str, command: str) -> str:
    """The command as it is typed in the project's root."""
    return command if directory == ROOT else f"cd {shlex.quote(directory)} && {command}"


def counted(number: int, noun: str) -> str:
    """Gives "1 file" or "2 files" for the noun "files"."""
    return f"{number:,} {noun if number != 1 else noun.removesuffix('s')}"


def abridged(names: list[str], most: int = 3) -> str:
    """Gives "a, b, c and 4 more"."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
