"""The four phases, and `build`, which goes through them all."""

import argparse
import sys
from collections.abc import Callable
from functools import partial

from openharness_client.cli.commands.harness import checking
from openharness_client.cli.commands.harness.dialogue import Dialogue, as_text, confirm, read_line
from openharness_client.cli.output import has_terminal
from openharness_client.errors import InvalidParams, OpenHarnessError
from openharness_client.harness_results import AnalysisResult, Gated, Plan, Question


def analyze(dialogue: Dialogue, args: argparse.Namespace) -> None:
    result = dialogue.harness.analyze(args.project, env=dialogue.env)
    if not dialogue.reported_json(result):
        import yaml

        dialogue.say(
            yaml.safe_dump(result, sort_keys=False, allow_unicode=True, width=100).rstrip()
        )
    dialogue.warn(result["analysis_result"]["warnings"])


def plan(dialogue: Dialogue, args: argparse.Namespace) -> None:
    planned = dialogue.harness.plan(args.project, env=dialogue.env, answer=_given_answers(args))
    if not dialogue.reported_json(planned):
        _say_reasons(dialogue, planned)
        dialogue.say(planned["gate"])
        if planned["questions"]:
            dialogue.say("\nOpen questions (answer with --answer KEY=VALUE):")
        for question in planned["questions"]:
            dialogue.say(f"\n{question['key']}: {question['question']}")
            _say_choices(dialogue, question)
            dialogue.say(f"  Default: {question['default'] or 'none'}")
        dialogue.say(f"\nWrite this plan with: ohctl harness generate {planned['id']}")
    dialogue.warn(planned["warnings"])


def generate(dialogue: Dialogue, args: argparse.Namespace) -> None:
    step = partial(dialogue.harness.generate, args.plan_id, project=args.project)
    outcome = _through_gate(dialogue, args, step, "Write these files?")
    if not dialogue.reported_json(outcome) and not args.dry_run:
        dialogue.say(f"\nWritten. Next: ohctl harness activate {outcome['slug']}")


def activate(dialogue: Dialogue, args: argparse.Namespace) -> None:
    step = partial(dialogue.harness.activate, args.project, team=args.team)
    outcome = _through_gate(dialogue, args, step, "Approve this team?")
    if not dialogue.reported_json(outcome) and outcome["active"]:
        _say_active(dialogue, outcome["slug"])


def build(dialogue: Dialogue, args: argparse.Namespace) -> None:
    answers = _given_answers(args)
    planned = dialogue.harness.plan(args.project, env=dialogue.env, answer=answers)
    if has_terminal() and not args.yes:
        _say_findings(
            dialogue, dialogue.harness.analyze(args.project, env=dialogue.env)["analysis_result"]
        )
        planned = _interview(dialogue, planned, answers)
    if not dialogue.as_json or has_terminal():
        _say_reasons(dialogue, planned)
    dialogue.warn(planned["warnings"])
    step = partial(dialogue.harness.generate, planned["id"], project=args.project, activate=True)
    outcome = _through_gate(dialogue, args, step, "Create and approve this team?", dict(planned))
    slug, manifest, trial = outcome["slug"], planned["manifest"], None
    has_commands = manifest.get("setup") or manifest.get("checks")
    try:
        if outcome["active"] and has_commands and not args.no_checks:
            dialogue.say()
            trial = checking.run_trial(dialogue, outcome["project"], slug)
    except KeyboardInterrupt:
        dialogue.say(f"\nStopped. {slug} is active; try it later with: ohctl harness check {slug}")
        raise
    finally:
        # The team is written by now, so a script is told of it however the trial ends.
        dialogue.reported_json({**planned, **outcome, "trial": trial})
    if trial and checking.stops_jobs(trial):
        dialogue.say(f"\n{slug} is active, but cannot run a job until that is mended.")
    elif outcome["active"] and not dialogue.as_json:
        _say_active(dialogue, slug)


def _given_answers(args: argparse.Namespace) -> list[str]:
    answers = [as_text(answer) for answer in args.answer or []]
    if args.goal is not None:
        answers.append(
            "goal=" + as_text(sys.stdin.buffer.read() if args.goal == "-" else args.goal)
        )
    return answers


def _interview(dialogue: Dialogue, planned: Plan, answers: list[str]) -> Plan:
    """Each answer makes a new plan, which may raise questions or settle them."""
    asked: set[str] = set()
    while question := next((q for q in planned["questions"] if q["key"] not in asked), None):
        dialogue.say(f"\n{question['question']}")
        _say_choices(dialogue, question)
        typed = read_line(f"[{question['default'] or 'none'}] > ")
        if typed:
            numbered = {str(number): name for number, name in enumerate(question["choices"], 1)}
            given = [*answers, f"{question['key']}={numbered.get(typed, typed)}"]
            try:
                planned = dialogue.harness.plan(planned["project"], env=dialogue.env, answer=given)
                answers = given
            except InvalidParams as error:
                dialogue.say(str(error))
                continue
        asked.add(question["key"])
    dialogue.say()
    return planned


def _through_gate(
    dialogue: Dialogue,
    args: argparse.Namespace,
    step: Callable[..., Gated],
    question: str,
    context: dict[str, object] | None = None,
) -> Gated:
    """Show the gate, and do the step only after a yes to exactly what was shown."""
    shown = step(env=dialogue.env, dry_run=True, force=args.force)
    asks = not (args.yes or args.dry_run)
    if not dialogue.as_json or (asks and has_terminal()):
        dialogue.say(shown["gate"])
    dialogue.warn(shown["warnings"])
    if args.dry_run:
        return shown
    if asks and not has_terminal():
        dialogue.reported_json((context or {}) | dict(shown) | {"written": [], "removed": []})
        raise OpenHarnessError("nothing was written: approve at a terminal, or add --yes")
    if asks:
        dialogue.say()
        if not confirm(question):
            raise OpenHarnessError("not approved, so nothing was written")
    return step(env=dialogue.env, yes=True, digest=shown["digest"], force=args.force)


def _say_active(dialogue: Dialogue, slug: str) -> None:
    dialogue.say(f'\n{slug} is active. Give it work with: ohctl run {slug} --task "..."')
    dialogue.say(f"In Claude Code: /harness:{slug} <task>")


def _say_findings(dialogue: Dialogue, found: AnalysisResult) -> None:
    scale, stack = found["scale"], found["languages"][:3] + found["frameworks"][:6]
    if stack:
        dialogue.say(f"{', '.join(stack)}: {scale['files']:,} files, {scale['lines']:,} lines")
    for gap in found["expertise_gaps"]:
        dialogue.say(f"  No agent for: {gap['title']}. Evidence: {gap['evidence'][0]}")
    dialogue.warn(found["warnings"])


def _say_choices(dialogue: Dialogue, question: Question) -> None:
    dialogue.say(f"  Why: {question['reason']}")
    for number, (choice, meaning) in enumerate(question["meanings"].items(), 1):
        dialogue.say(f"  {number}. {choice}: {meaning}")


def _say_reasons(dialogue: Dialogue, planned: Plan) -> None:
    dialogue.say("Why this team:")
    for reason in planned["reasons"]:
        dialogue.say(f"  {reason['choice']}: {reason['reason']}")
    dialogue.say()
