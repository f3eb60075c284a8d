"""Parses a command line, and runs the command here or on the host that it names."""

import argparse

from openharness_client.cli import commands
from openharness_client.cli.parser import Parser
from openharness_client.version import VERSION

# These commands may still be waiting when OpenHarness is upgraded.
LONG_RUNNING = ("watch", "browse", "run", "jobs")


def run(argv: list[str]) -> int:
    """Return the command's exit code."""
    if argv == ["--version"]:
        print(f"ohctl {VERSION}")
        return 0
    host, argv = _split_host(argv)
    if not argv or argv[0] not in commands.NAMES:
        parser = build_parser()
        if host is not None or parser.parse_args(argv).host:
            parser.error("--host NAME must be followed by a command")
        parser.print_help()
        return 0
    command = commands.load(argv[0])
    args = _parse(command, argv)
    session = getattr(args, "session", None) or getattr(args, "id", None) or ""
    # `handoff HOST:SESSION` starts its agent here, so it is not sent to the host.
    if host is not None or (":" in session and argv[0] != "handoff"):
        from openharness_client.cli import remote

        if host is not None:
            return remote.run_on(host, argv, args)
        if there := remote.split_session(session):
            return remote.run_for_session(*there, argv, args)
    if argv[0] in LONG_RUNNING or getattr(args, "follow", False):
        from openharness_client.pinned_modules import pin_modules

        pin_modules()
    if argv[:2] in (["jobs", "wait"], ["jobs", "cancel"]):
        from openharness_client.cli import other_version

        if other_version.is_serving():
            return other_version.wait_or_cancel(argv[1], args)
    return command.run(args) or 0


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


def _split_host(argv: list[str]) -> tuple[str | None, list[str]]:
    """Take a leading `--host NAME` off the command line."""
    if argv and argv[0].startswith("--host="):
        argv = [*argv[0].split("=", 1), *argv[1:]]
    if len(argv) > 2 and argv[0] == "--host":
        return argv[1], argv[2:]
    return None, argv


def _parse(command: commands.Command, argv: list[str]) -> argparse.Namespace:
    """Only this command's parser is built, since the whole tree would import every command."""
    name, *words = argv
    parser = Parser(prog=f"ohctl {name}", description=command.SUMMARY, example=command.EXAMPLE)
    command.configure(parser)
    if not getattr(command, "PASSES_ON_ARGUMENTS", False):
        return parser.parse_args(words)
    # The words after `--` are for the agent that the command starts.
    end = words.index("--") if "--" in words else len(words)
    args = parser.parse_args(words[:end])
    args.passed_on = words[end + 1 :]
    return args
