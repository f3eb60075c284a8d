"""The four phases, and `build`, which goes through them all."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from functools import partial

from openharness_client.cli.commands.harness.session import (
    Session,
    as_text,
    confirm,
    has_terminal,
    read_line,
)
from openharness_client.errors import InvalidParams, OpenHarnessError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from openharness_client.harness_results import AnalysisResult, Gated, Plan, Question


def analyze(session: Session, args: argparse.Namespace) -> int:
    result = session.harness.analyze(args.project, env=session.env)
    if not session.reported_json(result):
        import yaml

        session.say(yaml.safe_dump(result, sort_keys=False, allow_unicode=True, width=100).rstrip())
    session.warn(result["analysis_result"]["warnings"])
    return 0


def plan(session: Session, args: argparse.Namespace) -> int:
    planned = session.harness.plan(args.project, env=session.env, answer=_given_answers(args))
    if not session.reported_json(planned):
        _say_reasons(session, planned)
        session.say(planned["gate"])
        if planned["questions"]:
            session.say("\nOpen questions (answer with --answer KEY=VALUE):")
        for question in planned["questions"]:
            session.say(f"\n{question['key']}: {question['question']}")
            _say_choices(session, question)
            session.say(f"  Default: {question['default'] or 'none'}")
        session.say(f"\nWrite this plan with: ohctl harness generate {planned['id']}")
    session.warn(planned["warnings"])
    return 0


def generate(session: Session, args: argparse.Namespace) -> int:
    step = partial(session.harness.generate, args.plan_id, project=args.project)
    outcome = _through_gate(session, args, step, "Write these files?")
    if not session.reported_json(outcome) and not args.dry_run:
        session.say(f"\nWritten. Next: ohctl harness activate {outcome['slug']}")
    return 0


def activate(session: Session, args: argparse.Namespace) -> int:
    step = partial(session.harness.activate, args.project, team=args.team)
    outcome = _through_gate(session, args, step, "Approve this team?")
    _report_active(session, outcome)
    return 0


def build(session: Session, args: argparse.Namespace) -> int:
    answers = _given_answers(args)
    planned = session.harness.plan(args.project, env=session.env, answer=answers)
    if has_terminal() and not args.yes:
        _say_findings(
            session, session.harness.analyze(args.project, env=session.env)["analysis_result"]
        )
        planned = _interview(session, planned, answers)
    if not session.as_json or has_terminal():
        _say_reasons(session, planned)
    session.warn(planned["warnings"])
    step = partial(session.harness.generate, planned["id"], project=args.project, activate=True)
    outcome = _through_gate(session, args, step, "Create and approve this team?", dict(planned))
    _report_active(session, outcome, dict(planned))
    return 0


def _given_answers(args: argparse.Namespace) -> list[str]:
    answers = [as_text(answer) for answer in args.answer or []]
    if args.goal is not None:
        answers.append(
            "goal=" + as_text(sys.stdin.buffer.read() if args.goal == "-" else args.goal)
        )
    return answers


def _interview(session: Session, planned: Plan, answers: list[str]) -> Plan:
    """Each answer makes a new plan, which may raise questions or settle them."""
    asked: set[str] = set()
    while question := next((q for q in planned["questions"] if q["key"] not in asked), None):
        session.say(f"\n{question['question']}")
        _say_choices(session, question)
        typed = read_line(f"[{question['default'] or 'none'}] > ")
        if typed:
            numbered = {str(number): name for number, name in enumerate(question["choices"], 1)}
            given = [*answers, f"{question['key']}={numbered.get(typed, typed)}"]
            try:
                planned = session.harness.plan(planned["project"], env=session.env, answer=given)
                answers = given
            except InvalidParams as error:
                session.say(str(error))
                continue
        asked.add(question["key"])
    session.say()
    return planned


def _through_gate(
    session: Session,
    args: argparse.Namespace,
    step: Callable[..., Gated],
    question: str,
    context: dict[str, object] | None = None,
) -> Gated:
    """Show the gate, and do the step only after a yes to exactly what was shown."""
    shown = step(env=session.env, dry_run=True, force=args.force)
    asks = not (args.yes or args.dry_run)
    if not session.as_json or (asks and has_terminal()):
        session.say(shown["gate"])
    session.warn(shown["warnings"])
    if args.dry_run:
        return shown
    if asks and not has_terminal():
        session.reported_json((context or {}) | dict(shown) | {"written": [], "removed": []})
        raise OpenHarnessError("nothing was written: approve at a terminal, or add --yes")
    if asks:
        session.say()
        if not confirm(question):
            raise OpenHarnessError("not approved, so nothing was written")
    return step(env=session.env, yes=True, digest=shown["digest"], force=args.force)


def _report_active(
    session: Session, outcome: Gated, context: dict[str, object] | None = None
) -> None:
    if not session.reported_json((context or {}) | dict(outcome)) and outcome["active"]:
        slug = outcome["slug"]
        session.say(f'\n{slug} is active. Give it work with: ohctl run {slug} --task "..."')
        session.say(f"In Claude Code: /harness:{slug} <task>")


def _say_findings(session: Session, found: AnalysisResult) -> None:
    scale, stack = found["scale"], found["languages"][:3] + found["frameworks"][:6]
    if stack:
        session.say(f"{', '.join(stack)}: {scale['files']:,} files, {scale['lines']:,} lines")
    for gap in found["expertise_gaps"]:
        session.say(f"  No agent for: {gap['title']}. Evidence: {gap['evidence'][0]}")
    session.warn(found["warnings"])


def _say_choices(session: Session, question: Question) -> None:
    session.say(f"  Why: {question['reason']}")
    for number, (choice, meaning) in enumerate(question["meanings"].items(), 1):
        session.say(f"  {number}. {choice}: {meaning}")


def _say_reasons(session: Session, planned: Plan) -> None:
    session.say("Why this team:")
    for reason in planned["reasons"]:
        session.say(f"  {reason['choice']}: {reason['reason']}")
    session.say()
