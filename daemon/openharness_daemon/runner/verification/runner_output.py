"""Reads from a check's output what its exit code does not tell.

Code under test can end the process with 0 before any test has run. A test runner then prints no
summary, or counts fewer tests than before the job.
"""

import os
import re

from openharness_daemon.runner.commands import TERMINAL_CODE
from openharness_daemon.runner.job.records import Check
from openharness_daemon.runner.verification import conventions

LONGEST_LINE = 1000  # No line that is looked for is longer.


def _lines(*patterns: str) -> re.Pattern[str]:
    return re.compile(f"^(?:{'|'.join(patterns)})", re.MULTILINE)


_PYTEST_COUNTS = (
    r"(?:\d+ failed, )?(?:(\d+) passed|\d+ (?:failed|skipped|deselected|xfailed|warnings?|errors?))"
    r"(?:, \d+ [a-z ]+)*"
)
# Each runner ends with one of these lines. The group is the number of tests, if any passed.
_SUMMARY = _lines(
    rf"(?:=+ )?(?:no tests ran|{_PYTEST_COUNTS}) in [\d.]+s",
    r"Ran (\d+) tests? in ",  # unittest
    r"test result: \w+\. (\d+) passed",  # cargo
    r" *Tests:? +(?:(?:\d+ \w+(?:,| \|) )*(\d+) passed|\d+ [a-z])",  # Jest and Vitest
    r" +(\d+) passing \(",  # Mocha
    r"[#ℹ] tests (\d+)$",  # node --test
    r"(\d+) examples?, \d+ failure",  # RSpec
)
# pytest and cargo print this at the start of a run, so a summary must follow.
_START = _lines(r"=+ test session starts", r"running \d+ tests?$")
# `node --test` counts a file that reported no test as one test.
_FILE_AS_TEST = _lines(r"(?:(?:not )?ok \d+ -|[✔✖]) (?:/.*|\S+)\.[cm]?[jt]s(?:$| \(\d)")
# Go prints `ok` for each test program that exits with 0, and with -v `PASS` if it got to its end.
_GO_OK, _GO_PASS = _lines(r"ok +\t"), _lines(r"PASS$")
# Each group is the script, target or module that was not found.
_NOT_FOUND = _lines(
    r"\S*sh: \d+: (?:cannot|Can't) open ([^:\n]+)",
    r"\S*sh: ([^:\n]+): No such file",
    r".*: can't open file '(.+)'",
    r"\S*python[\d.]*: No module named (\S+)$",
    r"ERROR: file or directory not found: (.+)",
    r"Error: Cannot find module '(.+)'",
    r".*Missing script: \"?([\w:-]+)",
    r"g?make: \*\*\* No rule to make target [`']([^']+)'\.",
)


class Counter:
    """Counts the lines of test runners in output that arrives in pieces."""

    def __init__(self) -> None:
        self.go_packages = self.go_packages_finished = 0
        self._starts = self._summaries = self._tests = 0
        self._rest = b""

    def read(self, data: bytes) -> None:
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[:LONGEST_LINE]
        whole = b"\n".join(line[:LONGEST_LINE].rstrip() for line in lines)
        text = TERMINAL_CODE.sub("", whole.decode(errors="replace"))
        for summary in _SUMMARY.finditer(text):
            self._summaries += 1
            self._tests += int(summary[summary.lastindex]) if summary.lastindex else 0
        self._tests -= len(_FILE_AS_TEST.findall(text))
        self._starts += len(_START.findall(text))
        self.go_packages += len(_GO_OK.findall(text))
        self.go_packages_finished += len(_GO_PASS.findall(text))

    def tests(self) -> int | None:
        """Return None if no known runner printed a summary."""
        return max(self._tests, 0) if self._summaries else None

    def was_cut_short(self) -> bool:
        return self._starts > self._summaries


def shortfall(before: Check | None, now: Check, *, may_have_fewer: bool) -> str | None:
    """Say why a check that passed has not run its tests. `before` is its run in round 0."""
    earlier = before.tests_run if before else None
    # A plugin may replace the summary, and then every run looks cut short.
    is_cut_short = now.cut_short and not (before and before.cut_short)
    is_quiet = before and not before.passed and conventions.prints_only_failures(now.command)
    lost_its_summary = earlier is not None and now.tests_run is None and not is_quiet
    if is_cut_short or lost_its_summary:
        return f"the check `{now.command}` exited with 0 before its tests had finished"
    if before is None or earlier is None or now.tests_run is None or may_have_fewer:
        return None
    if now.tests_run < earlier:
        counts = f"{now.tests_run}, and {earlier} before"
        return f"the check `{now.command}` counts fewer tests: {counts}"
    if now.tests_run == 0 and not before.passed:
        return f"the check `{now.command}` ran no test"
    return None


def missing_script(check: Check) -> str | None:
    """Return the word of a failed check's command that its output says was not found."""
    words: list[str] = re.findall(r"[^\s'\";&|()]+", check.command)
    for found in _NOT_FOUND.finditer(check.output or ""):
        # Some programs print the script's absolute path.
        missing = "/" + os.path.normpath(found[found.lastindex or 0])
        for word in words:
            if missing.endswith("/" + os.path.normpath(word)):
                return word
    return None
