from __future__ import annotations

from openharness_client.cli import arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

SUMMARY = "Check the daemon, the service, the registrations and the session files"
EXAMPLE = "ohctl doctor"


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from openharness_client.setup import findings
    from openharness_client.setup.doctor import examine

    return findings.report(examine(), as_json=args.json)
