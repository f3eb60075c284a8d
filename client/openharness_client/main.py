"""`ohctl`: finds the command, runs it, and turns a failure into one line and an exit code."""

import argparse
import gc
import io
import os
import sys

from openharness_client.cli import commands
from openharness_client.cli.output import harmless, note
from openharness_client.cli.parser import Parser
from openharness_client.errors import InvalidParams, MethodNotFound, OpenHarnessError
from openharness_client.version import VERSION
from openharness_client.wire import paths
from openharness_client.wire.caller import Caller

FAILURE, MISUSE, INTERRUPTED = 1, 2, 130
# An upgrade may come while one of these waits.
LONG_RUNNING = ("watch", "browse", "run", "jobs")

_warnings: set[str] = set()


def main(argv: list[str] | None = None) -> int:
    gc.freeze()  # spares the collection at exit
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    Caller.on_warning = staticmethod(_warn_once)
    try:
        code = _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again at exit, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except (OpenHarnessError, OSError) as error:
        print(f"ohctl: {harmless(str(error), keep_newlines=True)}", file=sys.stderr)
        return MISUSE if isinstance(error, InvalidParams | MethodNotFound) else FAILURE
    except (LookupError, TypeError):
        if not (_warnings and paths.other_version(paths.state_dir())):
            raise
        note("ohctl: this command cannot read that daemon's answer; `jobs wait` and `cancel` can")
        return FAILURE
    return code


def _warn_once(text: str) -> None:
    if text not in _warnings:
        _warnings.add(text)
        note(f"ohctl: {harmless(text)}")


def _run(argv: list[str]) -> int:
    if argv == ["--version"]:
        print(f"ohctl {VERSION}")
        return 0
    host = None
    if argv and argv[0].startswith("--host="):
        argv = [*argv[0].split("=", 1), *argv[1:]]
    if argv[:1] == ["--host"] and argv[2:]:
        _, host, *argv = argv
    if not argv or argv[0] not in commands.NAMES:
        parser = build_parser()
        if host is not None or parser.parse_args(argv).host:
            parser.error("--host NAME must be followed by a command")
        parser.print_help()
        return 0
    command = commands.load(argv[0])
    if getattr(command, "PASSES_ON_ARGUMENTS", False):
        end = argv.index("--") if "--" in argv else len(argv)
        args = parse(command, argv[:end])
        args.passed_on = argv[end + 1 :]
    else:
        args = parse(command, argv)
    session = getattr(args, "session", None) or getattr(args, "id", None) or ""
    if host is not None or (":" in session and argv[0] != "handoff"):
        from openharness_client.cli import remote

        if host is not None:
            return remote.run_on(host, argv, args)
        if there := remote.split_session(session):
            return remote.run_for_session(*there, argv, args)
    if argv[0] in LONG_RUNNING or getattr(args, "follow", False):
        from openharness_client.kept_modules import keep_modules

        keep_modules()
    if argv[:2] in (["jobs", "wait"], ["jobs", "cancel"]):
        from openharness_client.cli import other_version

        if other_version.is_met():
            return other_version.end_job(argv[1], args)
    return command.run(args) or 0


def parse(command: commands.Command, argv: list[str]) -> argparse.Namespace:
    """Only the chosen command's parser is built, since the whole tree imports every command."""
    parser = Parser(prog=f"ohctl {argv[0]}", description=command.SUMMARY, example=command.EXAMPLE)
    command.configure(parser)
    return parser.parse_args(argv[1:])


def build_parser() -> argparse.ArgumentParser:
    """The whole tree of commands, for help, completion and the reference."""
    parser = Parser(
        prog="ohctl",
        description="Find your agents' sessions, and build and run teams of agents.",
        example="ohctl sessions --project .",
    )
    parser.add_argument("--version", action="version", version=f"ohctl {VERSION}")
    parser.add_argument("--host", metavar="NAME", help="run the command there, through ssh")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command_name")
    for name in commands.NAMES:
        command = commands.load(name)
        command.configure(
            subparsers.add_parser(
                name, help=command.SUMMARY, description=command.SUMMARY, example=command.EXAMPLE
            )
        )
    return parser


if __name__ == "__main__":
    sys.exit(main())
