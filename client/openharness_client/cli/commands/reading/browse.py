import argparse
import sys

from openharness_client.cli import arguments
from openharness_client.cli.commands import dispatch
from openharness_client.errors import OpenHarnessError

SUMMARY = "Pick a session on one screen, with its brief, and show, resume or hand it off"
EXAMPLE = "ohctl browse --project ."


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_filters(parser, project=None)


def run(args: argparse.Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise OpenHarnessError("`browse` needs a terminal; in a script, use `ohctl sessions`")
    from openharness_client.cli.command_client import CommandClient
    from openharness_client.cli.commands.reading.browser import Browser

    filters = arguments.filters(args)
    # A bad flag, or the wait for the first index, shows before the screen is taken over.
    CommandClient().sessions.list(**filters, limit=1)
    browser = Browser(filters)
    command = browser.run()
    return dispatch.run(command) if command else browser.return_code or 0
