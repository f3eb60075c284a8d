import argparse

from openharness_client import Client
from openharness_client.cli.arguments import add_json
from openharness_client.cli.output import print_json
from openharness_client.wire import launch

SUMMARY = "Start, stop or restart the daemon"
EXAMPLE = "ohctl daemon restart"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", choices=("start", "stop", "restart"), help="`stop` waits until it is gone"
    )
    parser.add_argument("--force", action="store_true", help="stop even while a job runs")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    client = Client()
    stopped = args.action != "start" and launch.stop(client.state_dir, force=args.force)
    pid = None if args.action == "stop" else client.daemon.status()["pid"]
    if args.json:
        print_json({"running": pid is not None, "pid": pid})
    elif pid:
        print(f"The daemon is running (pid {pid}).")
    else:
        print("The daemon has stopped." if stopped else "The daemon was not running.")
