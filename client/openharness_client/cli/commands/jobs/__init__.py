"""`ohctl jobs` and its actions."""

import argparse
import base64
import functools
import sys
from collections.abc import Callable
from typing import Any

from openharness_client import Client, InvalidParams, OpenHarnessError
from openharness_client.api.shapes import Job, LogEntry
from openharness_client.cli.arguments import add_json, add_paging, add_project
from openharness_client.cli.commands.jobs import flags, progress, report
from openharness_client.cli.commands.jobs.consent import with_consent
from openharness_client.cli.output import note, print_json, sanitized, say

SUMMARY = "List, follow, cancel, resume, apply and undo jobs"
EXAMPLE = "ohctl jobs diff 3f9a1c20be"

Action = Callable[[Client, argparse.Namespace], int | None]

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, action: Action, summary: str) -> argparse.ArgumentParser:
        example = f"ohctl jobs {name}" + ("" if action is _list else " 3f9a1c20be")
        sub = actions.add_parser(name, help=summary, description=summary, example=example)
        sub.set_defaults(action=action)
        if action is not _list:
            count = "?" if action in (_wait, _resume) else None
            sub.add_argument(
                "job_id", metavar="ID", nargs=count, help="a job's id, or a unique prefix"
            )
        add_project(sub)
        add_json(sub)
        return sub

    sub = add("list", _list, "List the project's jobs, newest first")
    sub.add_argument("--all", action="store_true", help="of every project")
    add_paging(sub, 20)
    add("show", _show, "Show a job with its teammates' reports")
    sub = add("logs", _logs, "Print a job's state changes, tool calls, commands and errors")
    sub.add_argument("-f", "--follow", action="store_true", help="go on until the job ends")
    sub = add("diff", _diff, "Print what a job changed, as a patch")
    sub.add_argument("--teammate", metavar="NAME", help="one result, even if not integrated")
    sub.add_argument(
        "--all", action="store_true", help="makes no difference; the patch has all changes"
    )
    sub = add("wait", _wait, "Follow a job, or all of this project's; exit 0 only on success")
    sub.add_argument("--timeout", metavar="T", type=flags.duration, help="stop waiting after T")
    add("cancel", _cancel, "End a job, keeping the work done so far")
    sub = add("resume", _resume, "Redo what did not succeed")
    sub.add_argument("--all", action="store_true", help="of each unfinished job of this project")
    sub.add_argument(
        "--message", metavar="TEXT", help="an answer or advice for the team; - reads it from stdin"
    )
    flags.add_run_flags(sub)
    sub.add_argument(
        "--this-branch", action="store_true", help="go on here, though it began on another branch"
    )
    sub = add("apply", _apply, "Merge a held job's result into your tree")
    sub.add_argument("--branch", metavar="NAME", help="make it a commit on a new branch instead")
    add("discard", _discard, "Drop a held result, or give up an unfinished job")
    sub = add("undo", _undo, "Take a job's changes out, keeping your own edits")
    sub.add_argument(
        "--all", action="store_true", help="though that takes out changes that may be yours"
    )
    sub.add_argument(
        "--this-branch", action="store_true", help="though it landed on another branch"
    )


def run(args: argparse.Namespace) -> int | None:
    action: Action = args.action
    with Client() as client:
        return action(client, args)


def _print(job: Job, args: argparse.Namespace, for_people: Callable[[Job], None]) -> None:
    if args.json:
        print_json(job)
    else:
        for_people(job)


def _here(args: argparse.Namespace) -> dict[str, Any]:
    return {"project": args.project, "env": flags.environment()}


def _list(client: Client, args: argparse.Namespace) -> None:
    project = None if args.all else args.project
    jobs = client.jobs.list(project=project, limit=args.limit, offset=args.offset)
    if args.json:
        print_json(jobs)
    elif jobs:
        report.print_list(jobs, with_project=args.all)
    else:
        note("No jobs. Start one with `ohctl run --task TEXT`.")


def _show(client: Client, args: argparse.Namespace) -> None:
    job = client.jobs.get(args.job_id)
    _print(job, args, lambda job: report.print_summary(job, in_full=True))


def _logs(client: Client, args: argparse.Namespace) -> None:
    def show(_: Job, entries: list[LogEntry]) -> None:
        for entry in entries:
            if args.json:
                print_json(entry, one_line=True)
            else:
                print(report.log_line(entry), flush=True)

    if args.json and not args.follow:
        print_json(client.jobs.logs(args.job_id))
    else:
        progress.follow(client, args.job_id, show, None if args.follow else 0)


def _diff(client: Client, args: argparse.Namespace) -> None:
    patch = client.jobs.diff(args.job_id, teammate=args.teammate, all=args.all, **_here(args))
    if args.json:
        print_json(patch)
    elif not patch["diff"]:
        note("No change is recorded. `jobs show` names any work that is kept elsewhere.")
    elif sys.stdout.isatty():
        for line in patch["diff"].removesuffix("\n").split("\n"):
            say(line.expandtabs(), _DIFF_STYLES.get(line[:1]))
    else:  # `git apply` needs the exact bytes.
        exact = patch["diffBase64"]
        sys.stdout.buffer.write(base64.b64decode(exact) if exact else patch["diff"].encode())


def _wait(client: Client, args: argparse.Namespace) -> int:
    if args.job_id:
        return progress.wait(client, args.job_id, args.timeout, as_json=args.json)
    return progress.wait_for_all(client, _unfinished(client, args), args.timeout, as_json=args.json)


def _unfinished(client: Client, args: argparse.Namespace) -> list[Job]:
    """Return the project's unfinished jobs, oldest first."""
    jobs = client.jobs.list(project=args.project, limit=0)
    return [job for job in reversed(jobs) if job["unfinished"]]


def _cancel(client: Client, args: argparse.Namespace) -> None:
    _print(client.jobs.cancel(args.job_id), args, report.print_summary)


def _resume(client: Client, args: argparse.Namespace) -> int:
    if bool(args.job_id) == args.all:
        raise InvalidParams("name one job, or give --all")
    params = flags.run_params(args)
    params["message"] = args.message and flags.text(args.message)

    def resume(job_id: str) -> Job:
        request = functools.partial(
            client.jobs.resume, job_id, project=args.project, this_branch=args.this_branch, **params
        )
        return with_consent(request)

    if args.job_id:
        return progress.after_start(client, resume(args.job_id), args)
    stopped = [job for job in _unfinished(client, args) if job["state"] not in report.ACTIVE]
    resumed = []
    for job in stopped:
        try:
            resumed.append(resume(job["id"]))
        except OpenHarnessError as error:
            note(sanitized(f"ohctl: job {job['id']} was not resumed: {error}"))
    code = 0 if len(resumed) == len(stopped) else 1
    if args.wait:
        return progress.wait_for_all(client, resumed, None, as_json=args.json) or code
    progress.print_all(resumed, as_json=args.json)
    return code


def _apply(client: Client, args: argparse.Namespace) -> None:
    job = client.jobs.apply(args.job_id, branch=args.branch, **_here(args))
    _print(job, args, report.print_released)


def _discard(client: Client, args: argparse.Namespace) -> None:
    _print(client.jobs.discard(args.job_id, **_here(args)), args, report.print_released)


def _undo(client: Client, args: argparse.Namespace) -> None:
    job = client.jobs.undo(args.job_id, all=args.all, this_branch=args.this_branch, **_here(args))
    _print(job, args, report.print_undone)
