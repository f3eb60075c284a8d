import argparse
import os
from pathlib import Path

from openharness_client.cli import arguments, output
from openharness_client.cli.asking import confirm
from openharness_client.errors import InvalidParams
from openharness_client.wire import paths

SUMMARY = "Take out what init put in"
EXAMPLE = "ohctl uninstall\nohctl uninstall --agent codex"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only show what would change")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before --purge")
    parser.add_argument(
        "--purge",
        action="store_true",
        help="also delete the catalog, jobs, approvals, project links and settings backups",
    )
    parser.add_argument(
        "--agent", metavar="A", action="append", help="only this agent's entries; may be repeated"
    )
    parser.add_argument(
        "--project", metavar="P", type=paths.absolute, help="only the entries in this project"
    )
    parser.add_argument("--force", action="store_true", help="go on even while a job is running")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from openharness_client.cli.commands.system import setup_output
    from openharness_client.setup import targets
    from openharness_client.setup.findings import has
    from openharness_client.setup.removal import Selection, uninstall

    project = Path(paths.as_on_disk(os.path.realpath(args.project))) if args.project else None
    selection = Selection(targets.named_agents(args.agent), project)
    if args.purge and not selection.is_everything:
        raise InvalidParams("--purge deletes all data, so it goes without --agent and --project")
    if args.purge and output.has_terminal() and not (args.yes or args.dry_run):
        folder = output.sanitized(output.tilde(paths.state_dir()))
        if not confirm(f"Delete {folder}? No job can be undone then."):
            output.note("Nothing was changed.")
            return 1
    done = uninstall(selection, purge=args.purge, force=args.force, dry_run=args.dry_run)
    code = setup_output.report(done, as_json=args.json)
    if not args.json and not has(done, "changed", "planned", "error"):
        print("There was nothing to take out.")
    return code
