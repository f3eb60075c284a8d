"""Where a session's checks stand: its latest run of the tests, of a linter and of a build."""

import collections
import re
from collections.abc import Iterator
from typing import NamedTuple

from openharness_agents.contract.reading.entry import Entry
from openharness_client.handoff.checks.commands import LONGEST_COMMAND, steps_of
from openharness_client.handoff.checks.outcome import END_CHARACTERS, Outcome, outcome_of
from openharness_client.handoff.checks.tools import SELECTION, Kind

Moment = tuple[float, int]
"""A time, and an entry's number, which orders entries that have the same time."""

WORST_FIRST: tuple[Outcome, ...] = ("failed", "unknown", "passed")
RUNS_KEPT = 8


class Check(NamedTuple):
    kinds: tuple[Kind, ...]
    outcome: Outcome
    result: Entry
    moment: Moment
    failed_before: Entry | None = None
    """An earlier failure that may still hold, as this run is unknown or selected other tests."""


class _Run(NamedTuple):
    result: Entry
    moment: Moment
    last_edit: Moment


class Runs:
    """The last runs of each kind. Their output is judged only when `latest` asks."""

    def __init__(self) -> None:
        self._runs: dict[Kind, collections.deque[_Run]] = collections.defaultdict(
            lambda: collections.deque(maxlen=RUNS_KEPT)
        )

    def add(self, result: Entry, moment: Moment, last_edit: Moment) -> None:
        for kind in {step.kind for step in steps_of(result.command)}:
            runs = self._runs[kind]
            begun = next((run for run in runs if run.result.id == result.id), None)
            if begun and begun.result.outcome == "running":
                runs.remove(begun)
                text = f"{begun.result.text[-END_CHARACTERS:]}\n{result.text}"
                runs.append(begun._replace(result=result._replace(text=text)))
            elif result.outcome not in ("refused", "stopped"):
                runs.append(_Run(result, moment, last_edit))

    def add_earlier(self, earlier: "Runs") -> None:
        for kind, runs in earlier._runs.items():
            self._runs[kind] = collections.deque([*runs, *self._runs[kind]], RUNS_KEPT)

    def latest(self) -> list[Check]:
        """The latest checks, oldest first. A command that ran two kinds is listed once."""
        merged: dict[Moment, Check] = {}
        for kind in sorted(self._runs):
            for check in self._latest_of(kind):
                other = merged.setdefault(check.moment, check)
                if other is not check and other.outcome == check.outcome:
                    merged[check.moment] = other._replace(kinds=(*other.kinds, kind))
                else:
                    merged[check.moment] = min(other, check, key=_severity_order)
        return [merged[moment] for moment in sorted(merged)]

    def _latest_of(self, kind: Kind) -> Iterator[Check]:
        """The latest run, and other tools' failures with no edit since.

        If ruff failed and mypy then passed, for example, both are given.
        """
        runs = ((run, outcome_of(run.result, kind)) for run in reversed(self._runs[kind]))
        judged = ((run, outcome) for run, outcome in runs if outcome)
        if not (first := next(judged, None)):
            return
        latest, outcome = first
        if outcome == "unknown":
            known, its_outcome = next((one for one in judged if one[1] != "unknown"), first)
            failure = known.result if its_outcome == "failed" else None
            yield Check((kind,), outcome, latest.result, latest.moment, failure)
            return
        is_partial = (kind, outcome) == ("tests", "passed") and _selected_in(latest)
        missed = self._failure_elsewhere() if is_partial else None
        yield Check((kind,), outcome, latest.result, latest.moment, missed)
        since = _programs_of(latest, kind)
        for run, outcome in judged:
            used = _programs_of(run, kind)
            if None in since | used or run.last_edit != latest.last_edit:
                return
            if outcome == "failed" and used.isdisjoint(since):
                yield Check((kind,), outcome, run.result, run.moment)
            since |= used

    def _failure_elsewhere(self) -> Entry | None:
        """The last failure of the tests, if the runs since have only selected other ones."""
        selected: set[str] = set()
        for run in reversed(self._runs["tests"]):
            result = run.result
            if outcome_of(result, "tests") == "failed":
                mentioned = result.command + result.text[-END_CHARACTERS:]
                return None if any(name in mentioned for name in selected) else result
            if not (names := _selected_in(run)):
                break
            selected |= names
        return None


def _selected_in(run: _Run) -> set[str]:
    found = re.findall(SELECTION, run.result.command[:LONGEST_COMMAND])
    return {"".join(groups) for groups in found}


def _programs_of(run: _Run, kind: Kind) -> set[str | None]:
    """The programs of the run. None stands for a project's task, which may run any program."""
    steps = steps_of(run.result.command)
    return {step.program if step.tool else None for step in steps if step.kind == kind}


def _severity_order(check: Check) -> int:
    return WORST_FIRST.index(check.outcome)
