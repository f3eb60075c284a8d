"""How the project is tested and linted, as its own files and `knowledge/commands.toml` say."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from openharness_daemon.builder.analysis.documented import prefer_documented
from openharness_daemon.builder.analysis.listing import Listing
from openharness_daemon.builder.analysis.model import (
    ROOT,
    Analysis,
    Package,
    Toolchain,
    ancestors,
    is_within,
    join,
    parent,
)
from openharness_daemon.builder.analysis.sources import Sources
from openharness_daemon.builder.knowledge import COMMANDS, LANGUAGES

MOST_TOOLCHAINS = 8
MOST_TESTS_READ = 20

_TASK_RUNNERS = {"Makefile": "make", "makefile": "make", "justfile": "just", "Justfile": "just"}
_RECIPE = re.compile(r"(?m)^(test|lint)(?: [^:=\n]*)?:(?!=).*((?:\n[ \t].*)*)")
# Only these programs of a recipe are looked for. Another word may be the shell's own, or a program
# that an earlier line builds.
_CALLED = re.compile(
    r"(?m)^\s+@?(?:\w+=\S* )*(uvx?|poetry|pdm|pipenv|hatch|tox|nox|pnpm|yarn|bun"
    r"|docker|gotestsum|golangci-lint|clang-tidy|cppcheck|shellcheck|ruff|flake8)\s"
)
_VENVS = (".venv", "venv", "env", ".env")
# These programs find the project's packages only inside its environment.
_NEEDS_ENVIRONMENT = re.compile(r"(?:make|just|pytest|python3?|ruff|mypy|pyright)\b")
# Other requirements files are for documentation, production or another platform.
_FOR_TESTS = re.compile(r"(?:[-_/]?(?:requirements|base|dev|development|tests?|testing))+\.txt")
_OUTPUT = re.compile(r"\b(?:dist|build|lib|out)/")
_IN_PACKAGE = {"pnpm": "pnpm --dir {} exec", "npm": "npm exec -w {} --", "yarn": "yarn --cwd {}"}


def find_toolchains(
    analysis: Analysis, sources: Sources, instructions: dict[str, str], path: str | None
) -> list[Toolchain]:
    """The primary language's toolchain comes first. A package that an outer one tests gets none."""
    primary, listing = analysis.ecosystem, sources.listing
    parts = list(dict.fromkeys((p.directory, p.ecosystem) for p in analysis.packages))
    if primary and all(ecosystem != primary for _, ecosystem in parts):
        parts.append((ROOT, primary))
    if (ROOT, primary) not in parts:
        parts.insert(0, (ROOT, ""))
    chains: list[Toolchain] = []
    for directory, ecosystem in sorted(parts, key=lambda part: part[1] not in (primary, "")):
        # `go test ./...` leaves out nested modules.
        outer = (c for c in chains if c.ecosystem == ecosystem and c.test and ecosystem != "go")
        is_tested = any(is_within(directory, chain.directory) for chain in outer)
        if len(chains) < MOST_TOOLCHAINS and not is_tested:
            chains.append(_Subproject(analysis, sources, directory, ecosystem, path).toolchain())
    chains.sort(key=lambda chain: chain.directory != ROOT or chain.ecosystem not in (primary, ""))
    _prefer_own_commands(listing, instructions, chains[0], path)
    for chain in chains:
        if program := _missing_program(listing, chain.directory, chain.test, path):
            chain.obstacle = f"{program} is not installed"
        elif not chain.obstacle:
            chain.not_installed = [
                command
                for command in (*chain.lint, *chain.tools)
                if _missing_program(listing, chain.directory, command, path)
            ]
    return [chain for chain in chains if chain.test or chain.lint]


class _Subproject:
    """One ecosystem's dependency files in one directory. It applies `commands.toml` to them."""

    def __init__(
        self, analysis: Analysis, sources: Sources, directory: str, ecosystem: str, path: str | None
    ) -> None:
        self.listing, self.directory, self.ecosystem = sources.listing, directory, ecosystem
        peers = (package for package in analysis.packages if package.ecosystem == ecosystem)
        self.inner = [package for package in peers if is_within(package.path, directory)]
        self.own = [package for package in self.inner if package.directory == directory]
        tests = (f for f in sources.files if f.kind == "test" and is_within(f.path, directory))
        self.tests = [f.path for f in tests if LANGUAGES[f.language].ecosystem == ecosystem]
        scripts = {
            name: text
            for package in self.own
            for name, text in package.scripts.items()
            if text and "no test specified" not in text
        }
        self.folder, self.path = self.listing.root / directory, path
        self.lock, self.discovery = self._nearest_lock(), self._unittest_discovery()
        self.venv = next((name for name in _VENVS if self._on_disk(f"{name}/pyvenv.cfg")), "")
        # These are the values of the placeholders in the table's commands.
        self.placeholders = {
            "venv": self.venv,
            "discovery": self.discovery or "",
            "test_option": "".join(package.test_option for package in self.own),
            "dependency_files": shlex.join(map(self._relative, self.own)),
        }
        self.placeholders["requirements"] = shlex.join(self._pip_arguments())
        # These are the names for which each kind of condition in the table holds.
        self.facts = {
            "lock": {self.lock.rpartition("/")[2]},
            "tool": {tool for package in self.own for tool in package.tools},
            "uses": {name for p in self.own for name in p.tools | p.development | p.runtime},
            "script": set(scripts),
            "runs": set(re.findall(r"\w+", scripts.get("test", ""))),
            "framework": {use.framework.name for use in analysis.frameworks},
            "is": set(self._traits()),
        }

    def toolchain(self) -> Toolchain:
        found: dict[str, str] = {}

        def commands(prefix: str) -> list[str]:
            return [found[name] for name in found if name.startswith(prefix) and found[name]]

        for name, rows in COMMANDS[self.ecosystem].lists.items():
            command = next((row[0] for row in rows if all(map(self._holds, row[1:]))), "")
            found[name] = self.placeholders[name] = command.format_map(self.placeholders)
            self.facts[name] = set(found[name].split())
        return Toolchain(
            self.directory,
            self.ecosystem,
            source=self.own[0].path
            if self.own
            else self.placeholders.get("file", "the source files"),
            test=found["test"],
            lint=commands("lint"),
            one_test=found.get("one_test", ""),
            generate=found.get("generate") or next(self._node_generators(), ""),
            setup=found.get("setup", ""),
            enter=found.get("enter", ""),
            tools=commands("tool"),
            obstacle=found.get("obstacle", ""),
            doubt=found.get("doubt", ""),
        )

    def _holds(self, condition: str) -> bool:
        """Judges a condition, and remembers the file or script that matched as a placeholder."""
        is_negated = condition.startswith("!")
        kind, _, names = condition.format_map(self.placeholders).removeprefix("!").partition(":")
        probes = {
            "file": self._has,
            "disk": self._on_disk,
            "installed": self._is_installed,
            "on-path": self._is_on_path,
        }
        for name in names.split("|"):
            if probes[kind](name) if kind in probes else name in self.facts[kind]:
                if kind in ("file", "script"):
                    self.placeholders[kind] = name
                return not is_negated
        return is_negated

    def _has(self, name: str) -> bool:
        return join(self.directory, name) in self.listing

    def _on_disk(self, name: str) -> bool:
        return os.path.exists(self.folder / name)

    def _is_installed(self, program: str) -> bool:
        if self.venv:
            return self._on_disk(f"{self.venv}/bin/{program}")
        return self._is_on_path(program)

    def _is_on_path(self, program: str) -> bool:
        return bool(shutil.which(program, path=self.path))

    def _relative(self, package: Package) -> str:
        return os.path.relpath(package.path, self.directory)

    def _pip_arguments(self) -> Iterator[str]:
        """What pip is given to install a Python project with all that its tests need."""
        flag, _, name = self.placeholders["test_option"].partition(" ")
        files = list(map(self._relative, self.own))
        if "setup.py" in files or any(package.name for package in self.own):
            yield from ("-e", f".[{name}]" if flag == "--extra" else ".")
        if flag == "--group":
            yield from (flag, name)
        for file in filter(_FOR_TESTS.fullmatch, files):
            yield from ("-r", file)

    def _nearest_lock(self) -> str:
        """Lock files are often ignored by git, and a workspace keeps its own at the root."""
        names = COMMANDS[self.ecosystem].locks
        locks = (join(at, name) for at in (self.directory, ROOT) for name in names)
        return next((lock for lock in locks if os.path.isfile(self.listing.root / lock)), "")

    def _traits(self) -> Iterator[str]:
        python = Path(shutil.which("python", path=self.path) or "/bin/python")
        needed = {name for p in self.inner for name in p.runtime | p.development}
        traits = {
            "declared": self.own,
            "workspace": any(package.workspace for package in self.own),
            "installable": self.placeholders["requirements"],
            "built-inside": any(
                package.name in needed
                and "build" in package.scripts
                and _OUTPUT.search(package.entry)
                for package in self.inner
            ),
            "tested": self.tests,
            "tested-inside": any("test" in package.scripts for package in self.inner),
            "tested-by-option": self.placeholders["test_option"] not in ("", "--group dev"),
            "tested-by-group": self.placeholders["test_option"].startswith("--group"),
            "pytest-in-tox": self._has("tox.ini")
            and re.search(r"\bpy\.?test\b", self.listing.text(join(self.directory, "tox.ini"))),
            "unittest": self.discovery is not None,
            "venv-inside": self.venv,
            "in-venv": self.venv or os.path.exists(python.parent.parent / "pyvenv.cfg"),
        }
        return (name for name, holds in traits.items() if holds)

    def _unittest_discovery(self) -> str | None:
        """The arguments with which unittest finds the tests, or None if it cannot run them all."""
        named = [path for path in self.tests if re.search(r"(^|/)test[^/]*\.py$|_test\.py$", path)]
        texts = {path: self.listing.text(path) for path in named[:MOST_TESTS_READ]}
        cases = [path for path, text in texts.items() if "unittest" in text and "TestCase" in text]
        if not cases or any(re.search(r"(?m)^(async )?def test_", t) for t in texts.values()):
            return None
        plain = (
            at for at in ancestors(parent(cases[0])) if f"{at}/__init__.py" not in self.listing
        )
        start = os.path.relpath(next(plain, self.directory), self.directory)
        pattern = "" if cases[0].rpartition("/")[2].startswith("test") else " -p '*_test.py'"
        return pattern if start == ROOT else f" -s {shlex.quote(start)}{pattern}"

    def _node_generators(self) -> Iterator[str]:
        for package in self.inner if self.ecosystem == "node" else ():
            for tool in sorted({"prisma", "drizzle-kit"} & (package.development | package.runtime)):
                if package.directory == self.directory:
                    yield f"{self.placeholders['exec']} {tool} generate"
                elif self.directory == ROOT and (
                    inside := _IN_PACKAGE.get(self.placeholders["manager"])
                ):
                    yield f"{inside.format(shlex.quote(package.directory))} {tool} generate"


def _prefer_own_commands(
    listing: Listing, instructions: dict[str, str], chain: Toolchain, path: str | None
) -> None:
    """The project's own command wins, unless only the table's can start on this machine.

    A command in an instruction file wins over a target of make or just.
    """

    def starts(command: str) -> bool:
        return bool(command) and not _missing_program(listing, chain.directory, command, path)

    def in_environment(command: str) -> str:
        is_from_table = command in (chain.test, *chain.lint)
        needs_it = not is_from_table and _NEEDS_ENVIRONMENT.match(command)
        return chain.enter + command if needs_it else command

    own = replace(chain)
    _prefer_task_runner(listing, own)
    prefer_documented(instructions, own)
    test, lint = in_environment(own.test), list(map(in_environment, own.lint))
    if all(map(starts, lint)) or not any(map(starts, chain.lint)):
        chain.lint = lint
    if test == chain.test:
        return
    missing = _missing_program(listing, chain.directory, test, path)
    # Outside its container, a project lacks the packages and services that its tests need.
    if missing and not missing.startswith("docker") and starts(chain.test) and not chain.obstacle:
        chain.doubt = f"the project's own `{own.test}` needs {missing}, which is not installed"
        return
    chain.test, chain.source, chain.obstacle = test, own.source, ""
    chain.one_test, chain.generate = own.one_test, own.generate
    in_container = re.match(r"docker[ -]compose exec", own.test)
    chain.doubt = "a running container does not see a job's copy" if in_container else ""


def _prefer_task_runner(listing: Listing, chain: Toolchain) -> None:
    for name, runner in _TASK_RUNNERS.items():
        recipes = _recipes(listing, name)
        if "test" in recipes:
            chain.test, chain.source = f"{runner} test", name
        if "lint" in recipes:
            chain.lint = [f"{runner} lint"]


def _recipes(listing: Listing, name: str) -> dict[str, str]:
    return dict(_RECIPE.findall(listing.text(name))) if name in listing else {}


def _missing_program(listing: Listing, directory: str, command: str, path: str | None) -> str:
    """The command's program, or one that its recipe calls, if that is not installed."""
    folder = listing.root / directory
    if entered := re.match(r"\. (\S+)/activate && ", command):
        path = f"{folder / entered[1]}{os.pathsep}{path or os.environ.get('PATH', '')}"
    program, *arguments = command.rpartition(" && ")[2].split(" ")
    programs = [program]
    for name, runner in _TASK_RUNNERS.items():
        if runner == program and arguments:
            programs += _CALLED.findall(_recipes(listing, name).get(arguments[0], ""))
    places = {name: folder / name if "/" in name else name for name in programs}
    return next((name for name in places if not shutil.which(places[name], path=path)), "")
