import argparse
import functools

from openharness_client import Client
from openharness_client.cli.arguments import add_json, add_project
from openharness_client.cli.commands.jobs import flags, progress, report
from openharness_client.cli.commands.jobs.consent import with_consent
from openharness_client.cli.commands.reading.choosing import id_of
from openharness_client.cli.output import print_json

SUMMARY = "Give a task to one agent, or to the project's team"
EXAMPLE = 'ohctl run --agent codex --task "Add rate limiting" --wait'


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("team", nargs="?", metavar="TEAM", help="needed if there are several")
    add("--task", metavar="TEXT", help="what to do; - reads it from stdin")
    add("--agent", metavar="A", help="give it to this one agent, with no team")
    add("--review", metavar="B", help="with --agent: have this agent review the work")
    add("--allow", metavar="CMD", action="append", help="with --agent: a command that it may run")
    add("--from", metavar="SESSION", dest="session", help="go on with that session's work")
    add("--after", metavar="ID", help="start from that job's result, if it succeeds")
    add("--hold", action="store_true", help="keep the result back until `jobs apply`")
    add("--branch", metavar="NAME", help="make the result a commit on a new branch")
    add("--dry-run", action="store_true", help="show who would run when, where and why")
    flags.add_run_flags(parser)
    add_project(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    with Client() as client:
        start = functools.partial(
            client.jobs.start,
            args.project,
            team=args.team,
            task=flags.text(args.task or ""),
            agent=args.agent,
            review=args.review,
            allow=args.allow or [],
            from_session=id_of(args.session),
            after=args.after,
            hold=args.hold,
            branch=args.branch,
            dry_run=args.dry_run,
            **flags.run_params(args),
        )
        answer = with_consent(start)
        if "id" in answer:
            return progress.after_start(client, answer, args)
    if args.json:
        print_json(answer)
    else:
        report.print_dry_run(answer)
    return 1 if answer["obstacles"] else 0
