"""How true `brief` and `show` are, over cuts of real Claude Code sessions."""

import argparse
import collections
import json
import re
import sys
import tempfile
from pathlib import Path

from openharness_client.handoff import transcript
from openharness_client.handoff.brief import DEFAULT_BYTES, Brief
from openharness_client.handoff.conversation import Conversation
from tests.bench.brief_truth import Truth

ORDINARY_CHARACTERS = 600
QUESTION_CHARACTERS = 40
TARGETS = {
    "Statements in `show`": 99.5,
    "Statements in the brief": 95,
    "Bare replies with their question": 90,
    "Latest check's outcome right": 95,
    "Plan's status right": 95,
    "Failing runs not called passed": 100,
    "Briefs within their size": 100,
}


def letters(text):
    """Quoting and wrapping must not count as a difference."""
    return re.sub(r"[\s>]", "", text)


class Score:
    def __init__(self, home, verbose):
        self._env, self._verbose = {"HOME": str(home)}, verbose
        self.cuts = 0
        self.counts = collections.defaultdict(list)

    def note(self, name, is_right, place, detail=""):
        self.counts[name].append(bool(is_right))
        if self._verbose and not is_right:
            print(f"{name}: {place}: {detail!r:.200}")

    def cut(self, path, line, truth):
        self.cuts += 1
        conversation, place = Conversation(str(path), self._env), f"{path.stem[:8]} {line}"
        facts = Brief(conversation).as_json()
        brief = letters(facts["brief"])
        passages = transcript.whole(conversation, full=False)
        shown = letters("".join(one.text for one in passages if one.kind in ("prompt", "reply")))
        self.note("Briefs within their size", len(facts["brief"].encode()) <= DEFAULT_BYTES, place)
        for _, text, after in truth.statements:
            if len(text) <= ORDINARY_CHARACTERS:
                self.note("Statements in `show`", letters(text) in shown, place, text)
                self.note("Statements in the brief", letters(text) in brief, place, text)
            if after:
                question = letters(after)[-QUESTION_CHARACTERS:]
                self.note("Bare replies with their question", question in brief, place, text)
        if truth.plan_status or facts["planStatus"]:
            is_right = facts["planStatus"] == truth.plan_status
            self.note("Plan's status right", is_right, place, truth.plan_status)
        if truth.runs:
            run, told = truth.runs[-1], facts["checks"][-1:]
            is_right = [(one["line"], one["outcome"]) for one in told] == [(run.line, run.outcome)]
            self.note("Latest check's outcome right", is_right, place, (run, told))

    def failing_run(self, path, run):
        checks = Brief(Conversation(str(path), self._env)).as_json()["checks"]
        passed = [one["line"] for one in checks if one["outcome"] == "passed" and len(one) == 3]
        place = f"{path.stem[:8]} {run.line}"
        self.note("Failing runs not called passed", run.line not in passed, place, run.command)


def records_of(path):
    with path.open("rb") as file:
        return [(raw, json.loads(raw)) for raw in file if raw.endswith(b"}\n")]


def began(path):
    return next((one["timestamp"] for _, one in records_of(path) if "message" in one), "")


def replay(source, target, score, cuts):
    """Write the session anew, and look at it on the way and after each failing run."""
    records, truth = records_of(source), Truth()
    lines = {len(records) * number // cuts for number in range(1, cuts)}
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb", buffering=0) as file:
        for line, (raw, record) in enumerate(records, 1):
            file.write(raw)
            truth.take(line, record)
            if line in lines and truth.statements:
                score.cut(target, line, truth)
            if truth.runs and truth.runs[-1].line == line and truth.runs[-1].outcome == "failed":
                score.failing_run(target, truth.runs[-1])
    return truth, len(records)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.briefs", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the sessions, at any depth")
    parser.add_argument("--cuts", type=int, default=8, help="evenly spaced, in each session")
    parser.add_argument("--verbose", action="store_true", help="print each miss")
    args = parser.parse_args()
    sources = [one for one in args.folder.rglob("*.jsonl") if not one.name.startswith("agent-")]
    with tempfile.TemporaryDirectory() as home:
        store, score = Path(home).resolve() / ".claude/projects", Score(home, args.verbose)
        # The oldest comes first, so that no cut sees a session of its future.
        targets = {one: store / one.parent.name / one.name for one in sorted(sources, key=began)}
        ends = {path: replay(one, path, score, args.cuts) for one, path in targets.items()}
        prompts = [letters(one.statements[0].text) for one, _ in ends.values() if one.statements]
        for path, (truth, line) in ends.items():
            if truth.plan and any(letters(truth.plan) in prompt for prompt in prompts):
                truth.plan_status = "approved"
            if truth.statements:
                score.cut(path, line, truth)
    print(f"{score.cuts} cuts of {len(sources)} sessions\n")
    print("| What | Count | Share | Target |\n|---|---|---|---|")
    missed = not score.cuts
    for name, target in TARGETS.items():
        if counts := score.counts[name]:
            share = 100 * sum(counts) / len(counts)
            missed |= share < target
            print(f"| {name} | {sum(counts):,} of {len(counts):,} | {share:.1f}% | {target}% |")
    return missed


if __name__ == "__main__":
    sys.exit(main())
