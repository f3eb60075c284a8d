import argparse
import sys

from openharness_client import Client, OpenHarnessError
from openharness_client.cli.arguments import add_json, add_project
from openharness_client.cli.commands.harness.dialogue import confirm
from openharness_client.cli.commands.jobs import flags, progress, report
from openharness_client.cli.output import print_json

SUMMARY = "Give a task to the project's team"
EXAMPLE = 'ohctl run --task "Add rate limiting" --wait'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("team", nargs="?", metavar="TEAM", help="needed if there are several")
    parser.add_argument("--task", metavar="TEXT", help="what to do; - reads it from stdin")
    parser.add_argument(
        "--dry-run", action="store_true", help="show who would run when, where and why"
    )
    parser.add_argument("--after", metavar="ID", help="tell the team what that job did")
    parser.add_argument(
        "--hold", action="store_true", help="keep the result back until `jobs apply`"
    )
    flags.add_run_flags(parser)
    add_project(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    params = {
        "team": args.team,
        "task": flags.text(args.task or ""),
        "dry_run": args.dry_run,
        "after": args.after,
        "hold": args.hold,
        **flags.run_params(args),
    }
    with Client() as client:
        try:
            answer = client.jobs.start(args.project, **params)
        except OpenHarnessError as error:
            if error.data != {"needs": "withoutUndo"} or not sys.stdin.isatty():
                raise
            if not confirm(f"{str(error).rpartition(';')[0]}. Go on?"):
                return 1
            answer = client.jobs.start(args.project, without_undo=True, **params)
        if "id" in answer:
            return progress.after_start(client, answer, args)
    if args.json:
        print_json(answer)
    else:
        report.print_dry_run(answer)
    return 1 if answer["obstacles"] else 0
