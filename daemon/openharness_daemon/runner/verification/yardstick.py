"""The yardstick: the tests that existed when a job began, and what configures the checks.

A team may change it, but its new code must also pass with the yardstick as it was.
"""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import pathspec

from openharness_agents.contract.launching import globs
from openharness_daemon.git import trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import FileChange, TreeEntry
from openharness_daemon.runner.verification import conventions, old_versions
from openharness_daemon.runner.verification.named_files import NamedFiles

_PYTHON_EXAMPLE = r">>> .*(?:\n(?![ \t]*(?:>>> |\"\"\"|'''|$)).*)*"
_DOCTEST = re.compile(rf"^[ \t]*(?:{_PYTHON_EXAMPLE}|//[/!] +assert.*)", re.MULTILINE)
_DOCTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "Makefile")


class Rules(NamedTuple):
    """The globs are relative to the project, which lies at `directory` in the repository."""

    directory: str
    checks: Sequence[str]
    protected: Sequence[str]
    may_change: Sequence[str]


class Yardstick:
    """Tells how the change from the snapshot `before` to `after` affected the yardstick."""

    def __init__(self, store: Repo, before: str, after: str, rules: Rules) -> None:
        self._store, self._before, self._after, self._rules = store, before, after, rules
        self._changes = trees.changes(store, before, after)
        self._changed = [change for change in self._changes if self._affects_yardstick(change)]
        self._forbidden = [change for change in self._changed if not self._may_change(change.path)]

    def changed(self) -> list[str]:
        """The yardstick's changed files, including those that `--may-change` allows."""
        return [change.path for change in self._changed]

    def checks_to_repeat(self) -> list[str]:
        """The checks that the changed yardstick could have made pass.

        A linter is repeated only if settings changed, since old tests tell it nothing.
        """
        if not self._forbidden:
            return []
        only_tests = all(self._is_test_code(change.path) for change in self._forbidden)
        return [
            check
            for check in self._rules.checks
            if not (only_tests and conventions.runs_no_tests(check))
            and not self._runs_new_files(check)
        ]

    def with_old_files(self) -> str:
        """A snapshot of the new code with the old yardstick."""
        files = dict.fromkeys(self._new_tests()) | {c.path: self._old(c) for c in self._forbidden}
        return trees.build(self._store, files, self._after)

    def lost_doctests(self) -> list[str]:
        """The source files whose doctests were changed or removed, which cannot be put back."""
        checks, put_back = self._rules.checks, set(self.changed())
        settings = (self._read(self._in_project(name)) for name in _DOCTEST_SETTINGS)
        has_doctests = any("doctest" in text for text in (*checks, *settings))
        has_cargo = any("cargo" in check for check in checks)

        def is_run(path: str) -> bool:
            if path.endswith(".rs"):
                return has_cargo
            return (
                has_doctests
                and path.endswith((".py", ".md", ".rst", ".txt"))
                and path not in put_back
            )

        return [
            path
            for path, old, new in self._changes
            if old and is_run(path) and not self._may_change(path)
            if not _examples(self._text(old)) <= _examples(self._text(new))
        ]

    def _affects_yardstick(self, change: FileChange) -> bool:
        path, relative = change.path, self._from_project(change.path)
        if globs.covers(self._rules.protected, relative):
            return True
        if os.path.basename(path) == ".gitignore":
            return self._hides_files(change)
        return self._was_in_yardstick(change) if change.old else self._extends_yardstick(change)

    def _was_in_yardstick(self, change: FileChange) -> bool:
        path = change.path
        relative, name = self._from_project(path), os.path.basename(path)
        if name == "package.json" and "no test specified" in self._text(change.old):
            return self._has_tests  # npm's placeholder script tests nothing.
        if (
            conventions.is_test(relative)
            or conventions.is_configuration(relative)
            or name in conventions.PRODUCT_KEYS
        ):
            return True
        if name.startswith("test") and name.endswith(".py"):  # unittest finds `testcart.py`.
            return "TestCase" in self._text(change.old) or path in self.named.paths
        if name.endswith(".rs") and change.new:
            tests = old_versions.RUST_TESTS.findall(self._text(change.old))
            return bool(tests) and tests != old_versions.RUST_TESTS.findall(self._text(change.new))
        return path in self.named.paths

    def _extends_yardstick(self, change: FileChange) -> bool:
        path, relative = change.path, self._from_project(change.path)
        if conventions.starts_a_package(relative):  # A wholly new package affects no old file.
            folder = os.path.join(os.path.dirname(path), "")
            return any(file.startswith(folder) for file in self._files)
        if conventions.is_configuration(relative) or path in self.named.make_targets:
            return True
        is_new_test = (
            conventions.is_test(relative) and path not in self.named.paths and self._has_tests
        )
        return is_new_test and conventions.subverts_the_run(self._text(change.new))

    def _hides_files(self, change: FileChange) -> bool:
        """Whether a .gitignore now hides existing files, which linters would then skip."""
        known = set(self._text(change.old).splitlines())
        added = (line for line in self._text(change.new).splitlines() if line not in known)
        folder = os.path.join(os.path.dirname(change.path), "")
        files = (path.removeprefix(folder) for path in self._files if path.startswith(folder))
        try:
            return any(map(pathspec.GitIgnoreSpec.from_lines(added).match_file, files))
        except (ValueError, re.error):
            return True

    def _may_change(self, path: str) -> bool:
        return globs.covers(self._rules.may_change, self._from_project(path))

    def _is_test_code(self, path: str) -> bool:
        relative = self._from_project(path)
        is_setting = conventions.is_configuration(relative) or path in self.named.paths
        return (conventions.is_test(relative) or path.endswith(".rs")) and not is_setting

    def _runs_new_files(self, check: str) -> bool:
        """A check that names only the team's own tests has no old version."""
        named = NamedFiles([check], self._rules.directory, self._read).paths
        added = {change.path for change in self._changes if not change.old}
        return bool(named) and named <= added and conventions.is_one_test_run(check)

    def _new_tests(self) -> Iterable[str]:
        """The new tests to leave out. They may need new settings, or repeat a renamed test."""
        added = (change.path for change in self._changes if not change.old and self._has_tests)
        tests = (path for path in added if conventions.is_test(self._from_project(path)))
        return (path for path in tests if not (path in self.named.paths or self._may_change(path)))

    def _old(self, change: FileChange) -> TreeEntry | None:
        path, old, new = change
        if not (old and new) or conventions.is_test(self._from_project(path)):
            return old
        name, new_text = os.path.basename(path), self._text(new)
        text = old_versions.with_new_product(name, self._text(old), new_text)
        if text in (None, self._text(old), new_text):
            return new if text == new_text else old
        blob = self._store.text("hash-object", "-w", "--stdin", stdin=str(text).encode())
        return old._replace(id=blob)

    @cached_property
    def _files(self) -> dict[str, TreeEntry]:
        return trees.entries(self._store, self._before)

    @cached_property
    def _has_tests(self) -> bool:
        return any(conventions.is_test(self._from_project(path)) for path in self._files)

    @cached_property
    def named(self) -> NamedFiles:
        """What the checks lead to, by the scripts as they were before the job."""
        return NamedFiles(self._rules.checks, self._rules.directory, self._read)

    def _read(self, path: str) -> str:
        return self._text(self._files.get(path))

    def _text(self, entry: TreeEntry | None) -> str:
        content = next(self._store.blobs([entry.id])) if entry else b""
        return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def _from_project(self, path: str) -> str:
        return os.path.relpath(f"/{path}", f"/{self._rules.directory}")

    def _in_project(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._rules.directory, name))


def _examples(text: str) -> set[str]:
    return {" ".join(example.split()) for example in _DOCTEST.findall(text)}
