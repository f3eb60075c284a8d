"""How the project is tested and linted, as its own files and `knowledge/commands.toml` say."""

import re
import shlex
from collections.abc import Iterator

from openharness_daemon.builder.analysis.documented import prefer_documented
from openharness_daemon.builder.analysis.listing import Listing
from openharness_daemon.builder.analysis.model import (
    ROOT,
    Analysis,
    SourceFile,
    Toolchain,
    is_within,
    join,
)
from openharness_daemon.builder.knowledge import COMMANDS, LANGUAGES

MOST_TOOLCHAINS = 8

_TASK_RUNNERS = {"Makefile": "make", "makefile": "make", "justfile": "just", "Justfile": "just"}
_IN_PACKAGE = {"pnpm": "pnpm --dir {} exec", "npm": "npm exec -w {} --", "yarn": "yarn --cwd {}"}


def find_toolchains(
    analysis: Analysis, listing: Listing, files: list[SourceFile], instructions: dict[str, str]
) -> list[Toolchain]:
    """The primary language's first. An outer toolchain stands for the packages that it tests."""
    primary = analysis.ecosystem
    parts = list(dict.fromkeys((p.directory, p.ecosystem) for p in analysis.packages))
    if primary and all(ecosystem != primary for _, ecosystem in parts):
        parts.append((ROOT, primary))
    if (ROOT, primary) not in parts:
        parts.insert(0, (ROOT, ""))
    chains: list[Toolchain] = []
    for directory, ecosystem in sorted(parts, key=lambda part: part[1] not in (primary, "")):
        outer = (c for c in chains if c.ecosystem == ecosystem and c.test and ecosystem != "go")
        if len(chains) < MOST_TOOLCHAINS and not any(
            is_within(directory, c.directory) for c in outer
        ):
            chains.append(_Part(analysis, listing, files, directory, ecosystem).toolchain())
    chains.sort(key=lambda chain: chain.directory != ROOT or chain.ecosystem not in (primary, ""))
    _prefer_task_runner(listing, chains[0])
    prefer_documented(instructions, chains[0])
    return [chain for chain in chains if chain.test or chain.lint]


class _Part:
    """The dependency files of one ecosystem in one directory."""

    def __init__(
        self,
        analysis: Analysis,
        listing: Listing,
        files: list[SourceFile],
        directory: str,
        ecosystem: str,
    ) -> None:
        self.listing, self.directory, self.ecosystem = listing, directory, ecosystem
        peers = (package for package in analysis.packages if package.ecosystem == ecosystem)
        self.inner = [package for package in peers if is_within(package.path, directory)]
        self.own = [package for package in self.inner if package.directory == directory]
        tests = (f for f in files if f.kind == "test" and is_within(f.path, directory))
        self.tests = [f.path for f in tests if LANGUAGES[f.language].ecosystem == ecosystem]
        scripts = {
            name: text
            for package in self.own
            for name, text in package.scripts.items()
            if text and "no test specified" not in text
        }
        self.facts = {
            "lock": self._lock(),
            "tool": {tool for package in self.own for tool in package.tools},
            "uses": {name for p in self.own for name in p.tools | p.development | p.runtime},
            "script": set(scripts),
            "runs": set(re.findall(r"\w+", scripts.get("test", ""))),
            "framework": {use.framework.name for use in analysis.frameworks},
            "is": set(self._traits()),
        }
        self.words: dict[str, str] = {}
        """What a command's placeholders stand for."""

    def toolchain(self) -> Toolchain:
        found: dict[str, str] = {}
        for name, rows in COMMANDS[self.ecosystem].lists.items():
            command = next((row[0] for row in rows if all(map(self._holds, row[1:]))), "")
            found[name] = self.words[name] = command.format_map(self.words)
            self.facts[name] = set(found[name].split())
        return Toolchain(
            self.directory,
            self.ecosystem,
            source=self.own[0].path if self.own else self.words.get("file", "the source files"),
            test=found["test"],
            lint=[command for name, command in found.items() if name[:4] == "lint" and command],
            one_test=found.get("one_test", ""),
            generate=found.get("generate") or next(self._node_generators(), ""),
            setup=found.get("setup", ""),
        )

    def _holds(self, condition: str) -> bool:
        kind, _, names = condition.removeprefix("!").partition(":")
        for name in names.split("|"):
            if self._has(name) if kind == "file" else name in self.facts[kind]:
                if kind in ("file", "script"):
                    self.words[kind] = name
                return condition[0] != "!"
        return condition[0] == "!"

    def _has(self, name: str) -> bool:
        return join(self.directory, name) in self.listing

    def _lock(self) -> set[str]:
        """Lock files are often ignored by git, and a workspace keeps its own at the root."""
        folders = (self.listing.root / at for at in (self.directory, ROOT))
        locks = (folder / name for folder in folders for name in COMMANDS[self.ecosystem].locks)
        return next(({lock.name} for lock in locks if lock.is_file()), set())

    def _traits(self) -> Iterator[str]:
        if self.own:
            yield "declared"
        if any(package.workspace for package in self.own):
            yield "workspace"
        if self.tests:
            yield "tested"
        first = next((path for path in self.tests if re.search(r"(^|/)test_\w+\.py$", path)), "")
        if first and "unittest.TestCase" in self.listing.text(first):
            yield "unittest"
            if first.startswith(join(self.directory, "tests/")):
                yield "unittest-in-tests"

    def _node_generators(self) -> Iterator[str]:
        for package in self.inner if self.ecosystem == "node" else ():
            for tool in sorted({"prisma", "drizzle-kit"} & (package.development | package.runtime)):
                if package.directory == self.directory:
                    yield f"{self.words['exec']} {tool} generate"
                elif self.directory == ROOT and (inside := _IN_PACKAGE.get(self.words["manager"])):
                    yield f"{inside.format(shlex.quote(package.directory))} {tool} generate"


def _prefer_task_runner(listing: Listing, chain: Toolchain) -> None:
    for name, runner in _TASK_RUNNERS.items():
        text = listing.text(name) if name in listing else ""
        targets = re.findall(r"(?m)^(test|lint)(?: [^:=\n]*)?:(?!=)", text)
        if "test" in targets:
            chain.test, chain.source = f"{runner} test", name
        if "lint" in targets:
            chain.lint = [f"{runner} lint"]
