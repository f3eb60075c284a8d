"""The yardstick: the tests that existed when a job began, and what configures the checks.

A team may change it, but its new code must also pass with the yardstick as it was.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from openharness_agents.contract import globs
from openharness_daemon.git import trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import FileChange, TreeEntry
from openharness_daemon.runner.proving import table
from openharness_daemon.runner.proving.named_files import NamedFiles

# Rust keeps unit tests in the source file, in a module that ends with a brace in the first column.
_RUST_TESTS = re.compile(r"^#\[cfg\(test\)\]\s+(?:pub )?mod \w+(?:;| \{.*?^\})", re.M | re.S)
_DOCTEST = re.compile(
    r"^[ \t]*(?:>>> .*(?:\n(?![ \t]*(?:>>> |\"\"\"|'''|$)).*)*|//[/!] +assert.*)", re.M
)


class Rules(NamedTuple):
    """The globs are from the project, whose folder from the repository's top is `directory`."""

    directory: str
    checks: Sequence[str]
    protected: Sequence[str]
    may_change: Sequence[str]


class Yardstick:
    """What the change from the snapshot `before` to `after` did to it."""

    def __init__(self, store: Repo, before: str, after: str, rules: Rules) -> None:
        self._store, self._before, self._after, self._rules = store, before, after, rules
        self._changes = trees.changes(store, before, after)
        self._touched = [change for change in self._changes if self._belongs(change)]

    def changed(self) -> list[str]:
        """All of its files that changed, also those that the user has let the team change."""
        return [change.path for change in self._touched]

    def as_it_was(self) -> str | None:
        """A snapshot of the new code with the old yardstick; None if the job left that alone."""
        binding = [change for change in self._touched if self._binds(change.path)]
        if not binding:
            return None
        files = dict.fromkeys(self._new_tests()) | {c.path: self._old(c) for c in binding}
        return trees.build(self._store, files, self._after)

    def lost_doctests(self) -> list[str]:
        """Source files whose examples were changed or dropped. Those cannot be put back."""
        suffixes = (".rs",) * any("cargo" in check for check in self._rules.checks)
        settings = [
            self._read(self._in_project(n))
            for n in ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "Makefile")
        ]
        if any("doctest" in text for text in (*self._rules.checks, *settings)):
            suffixes += (".py", ".md", ".rst", ".txt")
        others = (
            change
            for change in self._changes
            if change not in self._touched or change.path.endswith(".rs")
        )
        return [
            path
            for path, old, new in others
            if old and path.endswith(suffixes) and self._binds(path)
            if not _examples(self._text(old)) <= _examples(self._text(new))
        ]

    def _belongs(self, change: FileChange) -> bool:
        path, shown = change.path, self._shown(change.path)
        if table.is_configuration(shown) or globs.covers(self._rules.protected, shown):
            return True
        if not change.old:
            if path in self._named.make_targets:
                return True
            is_new_test = table.is_test(shown) and path not in self._named.paths
            return is_new_test and self._has_tests and _takes_over(self._text(change.new))
        if table.is_test(shown) or os.path.basename(path) in table.PRODUCT_KEYS:
            return True
        if path.endswith(".rs") and (tests := _RUST_TESTS.findall(self._text(change.old))):
            return bool(change.new) and tests != _RUST_TESTS.findall(self._text(change.new))
        return path in self._named.paths

    def _binds(self, path: str) -> bool:
        return not globs.covers(self._rules.may_change, self._shown(path))

    def _new_tests(self) -> Iterable[str]:
        """They may need the new configuration, and a renamed test would be there twice."""
        added = (change.path for change in self._changes if not change.old and self._has_tests)
        tests = (path for path in added if table.is_test(self._shown(path)) and self._binds(path))
        return (path for path in tests if path not in self._named.paths)

    def _old(self, change: FileChange) -> TreeEntry | None:
        """The file as it was, with those of its new parts that belong to the product."""
        name, old, new = os.path.basename(change.path), change.old, change.new
        if not (old and new):
            return old
        if keys := table.PRODUCT_KEYS.get(name):
            text = _with_new_values(name, self._text(old), self._text(new), keys)
        elif name.endswith(".rs") and not table.is_test(self._shown(change.path)):
            tests = _RUST_TESTS.findall(self._text(old))
            text = "\n".join([_RUST_TESTS.sub("", self._text(new)), *tests, ""]) if tests else None
        else:
            return old
        if text is None:
            return old
        return old._replace(
            id=self._store.text("hash-object", "-w", "--stdin", stdin=text.encode())
        )

    @cached_property
    def _files(self) -> dict[str, TreeEntry]:
        return trees.entries(self._store, self._before)

    @cached_property
    def _has_tests(self) -> bool:
        return any(table.is_test(self._shown(path)) for path in self._files)

    @cached_property
    def _named(self) -> NamedFiles:
        return NamedFiles(self._rules.checks, self._rules.directory, self._read)

    def _read(self, path: str) -> str:
        return self._text(self._files.get(path))

    def _text(self, entry: TreeEntry | None) -> str:
        content = next(self._store.blobs([entry.id])) if entry else b""
        return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def _shown(self, path: str) -> str:
        return os.path.relpath(f"/{path}", f"/{self._rules.directory}")

    def _in_project(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._rules.directory, name))


def _takes_over(text: str) -> bool:
    return any(pattern.search(text) for pattern in table.TAKES_OVER)


def _examples(text: str) -> set[str]:
    return {" ".join(example.split()) for example in _DOCTEST.findall(text)}


def _with_new_values(name: str, old: str, new: str, keys: list[str]) -> str | None:
    """None if either version cannot be read."""
    codec: Any = json if name.endswith(".json") else tomlkit
    with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError, TOMLKitError):
        document, source = codec.loads(old), codec.loads(new)
        for *tables, key in (dotted.split(".") for dotted in keys):
            values = source
            for part in tables:
                values = values.get(part, {})
            if key in values:
                target = document
                for part in tables:
                    target = target.setdefault(part, {})
                target[key] = values[key]
        return str(codec.dumps(document))
    return None
