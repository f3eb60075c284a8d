"""The steps that make a team, and `build`, which goes through them all."""

import argparse
import sys
from collections.abc import Callable
from functools import partial

from openharness_client.cli.asking import as_text, confirm, read_line
from openharness_client.cli.commands.harness import checking
from openharness_client.cli.commands.harness.console import Console
from openharness_client.cli.output import has_terminal
from openharness_client.errors import InvalidParams, OpenHarnessError
from openharness_client.harness_results import AnalysisResult, Gated, Plan, Question


def analyze(console: Console, args: argparse.Namespace) -> None:
    result = console.harness.analyze(args.project, env=console.env)
    if not console.reported_json(result):
        import yaml

        console.say(yaml.safe_dump(result, sort_keys=False, allow_unicode=True, width=100).rstrip())
    console.warn(result["analysis_result"]["warnings"])


def plan(console: Console, args: argparse.Namespace) -> None:
    planned = console.harness.plan(args.project, env=console.env, answer=_given_answers(args))
    if not console.reported_json(planned):
        _say_reasons(console, planned)
        console.say(planned["gate"])
        if planned["questions"]:
            console.say("\nOpen questions (answer with --answer KEY=VALUE):")
        for question in planned["questions"]:
            console.say(f"\n{question['key']}: {question['question']}")
            _say_choices(console, question)
            console.say(f"  Default: {question['default'] or 'none'}")
        console.say(f"\nWrite this plan with: ohctl harness generate {planned['id']}")
    console.warn(planned["warnings"])


def generate(console: Console, args: argparse.Namespace) -> None:
    step = partial(console.harness.generate, args.plan_id, project=args.project)
    outcome = _after_approval(console, args, step, "Write these files?")
    if not console.reported_json(outcome) and not args.dry_run:
        console.say(f"\nWritten. Next: ohctl harness activate {outcome['slug']}")


def activate(console: Console, args: argparse.Namespace) -> None:
    step = partial(console.harness.activate, args.project, team=args.team)
    outcome = _after_approval(console, args, step, "Approve this team?")
    if not console.reported_json(outcome) and outcome["active"]:
        _say_active(console, outcome["slug"])


def build(console: Console, args: argparse.Namespace) -> None:
    answers = _given_answers(args)
    planned = console.harness.plan(args.project, env=console.env, answer=answers)
    if has_terminal() and not args.yes:
        _say_findings(
            console, console.harness.analyze(args.project, env=console.env)["analysis_result"]
        )
        planned = _interview(console, planned, answers)
    if not console.as_json or has_terminal():
        _say_reasons(console, planned)
    console.warn(planned["warnings"])
    step = partial(console.harness.generate, planned["id"], project=args.project, activate=True)
    outcome = _after_approval(console, args, step, "Create and approve this team?", dict(planned))
    slug, manifest, trial = outcome["slug"], planned["manifest"], None
    has_commands = manifest.get("setup") or manifest.get("checks")
    try:
        if outcome["active"] and has_commands and not args.no_checks:
            console.say()
            trial = checking.run_trial(console, outcome["project"], slug)
    except KeyboardInterrupt:
        console.say(f"\nStopped. {slug} is active; try it later with: ohctl harness check {slug}")
        raise
    finally:
        # The team is written by now, so a script is told of it however the trial ends.
        console.reported_json({**planned, **outcome, "trial": trial})
    if trial and checking.stops_jobs(trial):
        console.say(f"\n{slug} is active, but cannot run a job until that is mended.")
    elif outcome["active"] and not console.as_json:
        _say_active(console, slug)


def _given_answers(args: argparse.Namespace) -> list[str]:
    answers = [as_text(answer) for answer in args.answer or []]
    if args.goal is not None:
        goal = sys.stdin.buffer.read() if args.goal == "-" else args.goal
        answers.append(f"goal={as_text(goal)}")
    return answers


def _interview(console: Console, planned: Plan, answers: list[str]) -> Plan:
    """Each answer makes a new plan, which may raise questions or settle them."""
    asked: set[str] = set()
    while question := next((q for q in planned["questions"] if q["key"] not in asked), None):
        console.say(f"\n{question['question']}")
        _say_choices(console, question)
        typed = read_line(f"[{question['default'] or 'none'}] > ")
        if typed:
            numbered = {str(number): name for number, name in enumerate(question["choices"], 1)}
            given = [*answers, f"{question['key']}={numbered.get(typed, typed)}"]
            try:
                planned = console.harness.plan(planned["project"], env=console.env, answer=given)
                answers = given
            except InvalidParams as error:
                console.say(str(error))
                continue
        asked.add(question["key"])
    console.say()
    return planned


def _after_approval(
    console: Console,
    args: argparse.Namespace,
    step: Callable[..., Gated],
    question: str,
    context: dict[str, object] | None = None,
) -> Gated:
    """Shows the approval text, and does the step only after a yes to exactly what was shown."""
    shown = step(env=console.env, dry_run=True, force=args.force)
    asks = not (args.yes or args.dry_run)
    if not console.as_json or (asks and has_terminal()):
        console.say(shown["gate"])
    console.warn(shown["warnings"])
    if args.dry_run:
        return shown
    if asks and not has_terminal():
        console.reported_json((context or {}) | dict(shown) | {"written": [], "removed": []})
        raise OpenHarnessError("nothing was written: approve at a terminal, or add --yes")
    if asks:
        console.say()
        if not confirm(question):
            raise OpenHarnessError("not approved, so nothing was written")
    return step(env=console.env, yes=True, digest=shown["digest"], force=args.force)


def _say_active(console: Console, slug: str) -> None:
    console.say(f'\n{slug} is active. Give it work with: ohctl run {slug} --task "..."')
    console.say(f"In Claude Code: /harness:{slug} <task>")


def _say_findings(console: Console, found: AnalysisResult) -> None:
    scale, stack = found["scale"], found["languages"][:3] + found["frameworks"][:6]
    if stack:
        console.say(f"{', '.join(stack)}: {scale['files']:,} files, {scale['lines']:,} lines")
    for gap in found["expertise_gaps"]:
        console.say(f"  No agent for: {gap['title']}. Evidence: {gap['evidence'][0]}")
    console.warn(found["warnings"])


def _say_choices(console: Console, question: Question) -> None:
    console.say(f"  Why: {question['reason']}")
    for number, (choice, meaning) in enumerate(question["meanings"].items(), 1):
        console.say(f"  {number}. {choice}: {meaning}")


def _say_reasons(console: Console, planned: Plan) -> None:
    console.say("Why this team:")
    for reason in planned["reasons"]:
        console.say(f"  {reason['choice']}: {reason['reason']}")
    console.say()
