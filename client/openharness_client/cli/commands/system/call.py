import argparse
import json
import sys

from openharness_client import Client, InvalidParams
from openharness_client.cli.arguments import add_json
from openharness_client.cli.output import print_json

SUMMARY = "Call any method of the socket and print its result"
EXAMPLE = """ohctl call sessions.list '{"agent": "codex", "limit": 1}'
ohctl call rpc.discover"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="such as sessions.list")
    parser.add_argument(
        "params", metavar="JSON", nargs="?", default="{}", help="an object, or - for stdin"
    )
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    try:
        params = json.loads(sys.stdin.buffer.read() if args.params == "-" else args.params)
    except (ValueError, RecursionError) as error:
        raise InvalidParams(f"the parameters are not JSON: {error}") from None
    if not isinstance(params, dict):
        raise InvalidParams('the parameters must be a JSON object, such as {"limit": 1}')
    print_json(Client().call(args.method, params))
