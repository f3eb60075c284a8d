"""The commands with which a job proves its work, and what a copy of the project needs for them."""

import re
from collections.abc import Mapping
from typing import Any

from openharness_daemon.builder.analysis.model import Analysis, from_root
from openharness_daemon.builder.planning.interview import NO_COMMAND, Interview, with_answers
from openharness_daemon.teams.manifest import Manifest

# A team for these kinds of work changes no code and no test.
_UNCHECKED_WORK = ("review", "docs")


def ask_test_command(analysis: Analysis, interview: Interview) -> None:
    if interview.settled["work"] in _UNCHECKED_WORK:
        return
    chain = next((chain for chain in analysis.toolchains if chain.test), None)
    if chain is None:
        reason = "The project's files name none, and without one a job cannot prove its work."
        interview.ask("test-command", reason, "")
    elif chain.obstacle or chain.doubt:
        command = from_root(chain.directory, chain.test)
        reason = f"It seems to be `{command}`, but {chain.obstacle or chain.doubt}."
        interview.ask("test-command", reason, "" if chain.obstacle else command)


def checks_and_setup(analysis: Analysis, answers: Mapping[str, str]) -> dict[str, Any]:
    """A manifest's `checks` and `setup`.

    Linters are not made checks, since one old finding would fail every job.
    """
    fields: dict[str, Any] = {}
    chains = analysis.toolchains
    steps = list(dict.fromkeys(from_root(c.directory, c.setup) for c in chains if c.setup))
    if steps and analysis.in_git:
        fields["setup"] = " && ".join(
            f"({s})" if len(steps) > 1 and re.search("[&|;]", s) else s for s in steps
        )
    tests = [from_root(c.directory, c.test) for c in chains if c.test and not c.obstacle]
    if answers.get("test-command") == NO_COMMAND:
        fields["checks"] = []
    elif tests and answers.get("work") not in _UNCHECKED_WORK:
        fields["checks"] = tests
    return fields


def left_out(analysis: Analysis) -> list[str]:
    """A warning for each test command that cannot run on this machine."""
    return [
        f"`{from_root(chain.directory, chain.test)}` is not among the checks: {chain.obstacle}"
        for chain in analysis.toolchains
        if chain.test and chain.obstacle
    ]


def offer(manifest: Manifest, analysis: Analysis) -> dict[str, Any]:
    """The fields to set, as `harness.edit` takes them, if the manifest has no `checks` key."""
    answers = manifest.builder.answers if manifest.builder else {}
    fields = checks_and_setup(with_answers(analysis, answers), answers)
    if "checks" in manifest.model_fields_set or not fields.get("checks"):
        return {}
    if manifest.setup:
        fields.pop("setup", None)
    for teammate in manifest.teammates():
        missing = [check for check in fields["checks"] if check not in teammate.allow]
        if teammate.allow and missing:
            fields[f"{teammate.name}.allow"] = teammate.allow + missing
    return fields
