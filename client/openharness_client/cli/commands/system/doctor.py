import argparse

from openharness_client.cli import arguments

SUMMARY = "Check the daemon, the service, the registrations and the session files"
EXAMPLE = "ohctl doctor"


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from openharness_client.cli.commands.system import setup_output
    from openharness_client.setup.doctor import examine

    return setup_output.report(examine(), as_json=args.json)
