import argparse
import re

from openharness_client.cli.arguments import add_json
from openharness_client.cli.output import note, print_json, print_table, say
from openharness_client.errors import InvalidParams, NotFound
from openharness_client.wire import paths
from openharness_client.wire.hosts import known
from openharness_client.wire.hosts.known import Host

SUMMARY = "Add, list and remove the machines that --all-hosts asks"
EXAMPLE = """ohctl hosts add dev
ohctl sessions --all-hosts"""

# Every kind of shell reads these characters alike between single quotes.
_PLAIN_PATH = re.compile(r"[^-'\\!\x00-\x1f\x7f-\x9f][^'\\!\x00-\x1f\x7f-\x9f]{0,1000}")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list)
    add_json(parser)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    for name, action, summary in (
        ("add", _add, "Try a machine and add it"),
        ("list", _list, "List the added machines"),
        ("remove", _remove, "Stop asking a machine"),
    ):
        example = "ohctl hosts list" if action is _list else f"ohctl hosts {name} dev"
        sub = actions.add_parser(name, help=summary, description=summary, example=example)
        sub.set_defaults(action=action)
        if action is not _list:
            sub.add_argument("name", metavar="NAME", help="as you give it to ssh")
        if action is _add:
            about = (
                "where it is there (default: search a login's PATH, ~/.local/bin, "
                "/opt/homebrew/bin and /usr/local/bin)"
            )
            sub.add_argument("--ohctl", metavar="PATH", help=about)
            sub.add_argument("--for-agents", action="store_true", help="include it in MCP tools")
        add_json(sub, default=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> None:
    args.action(paths.state_dir(), args)


def _add(state_dir: str, args: argparse.Namespace) -> None:
    from openharness_client.wire.hosts import relay, ssh

    host = Host(known.checked_name(args.name), for_agents=args.for_agents)
    found, search_path = ssh.find_ohctl(state_dir, host, ssh.timeout(relay.CHECK_SECONDS))
    if not (ohctl := args.ohctl or found):
        raise ssh.HostError(
            host, "`ohctl` was not found there; install OpenHarness, or use --ohctl"
        )
    if not _PLAIN_PATH.fullmatch(ohctl):
        raise InvalidParams(f"shells disagree about {ohctl[:200]!r}; link it to a plainer path")
    host = host._replace(ohctl=ohctl, search_path=search_path)
    summary, warning = relay.check(state_dir, host)
    known.store(state_dir, host.name, host)
    if warning:
        note(warning)
    _report(args, host, f"Added {host.name}: {summary}.")


def _remove(state_dir: str, args: argparse.Namespace) -> None:
    from openharness_client.wire.hosts import ssh

    if not (host := known.added_hosts(state_dir).get(args.name)):
        raise NotFound(f"{args.name} is not one of your hosts; see `ohctl hosts list`")
    known.store(state_dir, host.name, None)
    ssh.disconnect(state_dir, host)
    _report(args, host, f"Removed {host.name}.")


def _list(state_dir: str, args: argparse.Namespace) -> None:
    hosts = known.added_hosts(state_dir).values()
    if args.json:
        print_json(list(map(_as_json, hosts)))
    elif hosts:
        rows = [(host.name, "yes" if host.for_agents else "no", host.ohctl) for host in hosts]
        print_table(("HOST", "FOR AGENTS", "OHCTL"), rows, shrink=("OHCTL",))
    else:
        note("No hosts. Add one with `ohctl hosts add NAME`.")


def _report(args: argparse.Namespace, host: Host, sentence: str) -> None:
    if args.json:
        print_json(_as_json(host))
    else:
        say(sentence)


def _as_json(host: Host) -> dict[str, object]:
    return {"name": host.name, "ohctl": host.ohctl, "forAgents": host.for_agents}
