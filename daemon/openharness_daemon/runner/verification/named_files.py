"""Finds the scripts and tests that a check names, also through npm scripts, make and sh."""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from openharness_daemon.runner.verification import conventions

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_CHECKING_TARGET = re.compile("test|check|lint|spec|verify", re.IGNORECASE)
_FIRST_TARGET = re.compile(r"^(\w[\w./-]*)[\w./ -]*:(?!=)", re.MULTILINE)
_LONGEST_LINE = 10_000  # shlex takes quadratic time over one long word.


class NamedFiles:
    """`read` gives a file's text, or "" if there is none. Paths are from the repository's top."""

    def __init__(self, checks: Iterable[str], directory: str, read: Callable[[str], str]) -> None:
        self.paths: set[str] = set()
        self.make_targets: set[str] = set()  # A file of such a name makes `make` do nothing.
        self.folders: set[str] = set()  # The checks change into these, or run the tests in them.
        self.enters_container = False  # A check uses `docker exec` and starts no container first.
        self._has_started_container = False
        self._read, self._followed = read, set[tuple[str, str]]()
        for check in checks:
            self._follow(check, directory)

    def _follow(self, text: str, directory: str) -> None:
        if (text, directory) in self._followed:
            return
        self._followed.add((text, directory))
        for words in _commands(text):
            if words[0] == "cd":
                directory = _joined(directory, words[-1])
                self.folders.add(directory)
            else:
                self._command(words, directory)

    def _command(self, words: list[str], directory: str) -> None:
        first, *arguments = words
        program = re.sub(r"(?<=[a-z])[\d.]+$", "", os.path.basename(first))
        plain = [word for word in arguments if not word.startswith("-")]
        if program in conventions.WRAPPERS or re.match(r"\w+=|-|\d|(if|then|else|do|!|\{)$", first):
            if arguments:
                self._command(arguments, directory)
        elif program in conventions.SHELLS and "-c" in arguments:
            self._follow("".join(plain[:1]), directory)
        elif program in conventions.INTERPRETERS and "-m" in arguments[:-1]:
            self._command(arguments[arguments.index("-m") + 1 :], directory)
        elif program in conventions.RUNNERS or (
            program in conventions.INTERPRETERS and "--test" in arguments
        ):
            # A module with doctests is the code under test as well.
            has_doctests = "doctest" in " ".join(words)
            files = (word.partition("::")[0] for word in plain)
            tests = (file for file in files if not (has_doctests and file.endswith(".py")))
            paths = [_joined(directory, file) for file in tests]
            self.paths.update(paths)
            self.folders.update(map(os.path.dirname, paths))
        elif program in conventions.SHELLS | conventions.INTERPRETERS:
            # An option's value may come first, as in `bash -o pipefail ci.sh`.
            scripts = [word for word in plain if self._read(_joined(directory, word))]
            self._script("".join((scripts or plain)[:1]), directory)
        elif program in conventions.PACKAGE_MANAGERS:
            self._package_scripts(plain, _option(arguments, directory, "--prefix", "-C"))
        elif program in ("make", "$(MAKE)"):
            self._make(plain, _option(arguments, directory, "-C"))
        elif program in conventions.CONTAINER_TOOLS:
            self._container(plain)
        elif "/" in first:
            self._script(first, directory)

    def _container(self, words: list[str]) -> None:
        verb = next((word for word in words if word in ("exec", "up", "run")), None)
        if verb == "exec" and not self._has_started_container:
            self.enters_container |= conventions.SERVICE_CLIENTS.isdisjoint(words)
        elif verb in ("up", "run"):
            self._has_started_container = True

    def _script(self, name: str, directory: str) -> None:
        self.paths.add(path := _joined(directory, name))
        text = self._read(path)
        if path.endswith(".sh") or re.match(r"#!.*\b(ba|da|z)?sh\b", text):
            self._follow(text, directory)

    def _package_scripts(self, names: list[str], directory: str) -> None:
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            scripts = json.loads(self._read(_joined(directory, "package.json")))["scripts"]
            for name in (prefix + name for name in names for prefix in ("pre", "", "post")):
                self._follow(scripts.get(name, ""), directory)

    def _make(self, targets: list[str], directory: str) -> None:
        """Follow the targets' recipes. A prerequisite that only builds is the job's to change."""
        text = next(filter(None, (self._read(_joined(directory, n)) for n in _MAKEFILES)), "")
        named = [
            target
            for target in targets
            if "=" not in target and re.search(rf"(?<!\S){re.escape(target)}[ :]", text)
        ]
        for target in named or _FIRST_TARGET.findall(text)[:1]:
            if (path := _joined(directory, target)) in self.make_targets:
                continue
            self.make_targets.add(path)
            rule = rf"^(?:\S+ +)*{re.escape(target)}(?: +\S+)* *:(.*)\n((?:\t.*\n?)*)"
            for needs, recipe in re.findall(rule, text, re.MULTILINE):
                if checking := [*filter(_CHECKING_TARGET.search, needs.split())]:
                    self._make(checking, directory)
                self._follow(
                    re.sub(r"(?m)^\t[@+-]*", "", recipe).replace("$(MAKE)", "make"), directory
                )


def _commands(text: str) -> Iterator[list[str]]:
    """The words of each simple command."""
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line[:_LONGEST_LINE], posix=True, punctuation_chars=True)
        words.whitespace_split = True
        commands: list[list[str]] = [[]]
        with contextlib.suppress(ValueError):  # A quote is left open.
            for word in words:
                if word and not word.strip("();|&"):
                    commands.append([])
                else:
                    commands[-1].append(word)
        yield from filter(None, commands)


def _option(arguments: list[str], directory: str, *names: str) -> str:
    """The directory that one of these options names, or else the current one."""
    given = [value for name, value in pairwise(arguments) if name in names]
    return _joined(directory, given[0]) if given else directory


def _joined(directory: str, path: str) -> str:
    return os.path.normpath(os.path.join(directory, path))
