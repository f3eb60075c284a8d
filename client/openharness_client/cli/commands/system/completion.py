import argparse
import re

from openharness_agents import ROOTS
from openharness_client import Client
from openharness_client.cli.commands.dispatch import build_parser

SUMMARY = "Print a tab-completion script for bash, zsh or fish"
EXAMPLE = """ohctl completion bash > ~/.local/share/bash-completion/completions/ohctl
ohctl completion zsh > ~/.zfunc/_ohctl   # with fpath+=~/.zfunc before compinit
ohctl completion fish > ~/.config/fish/completions/ohctl.fish"""

# The daemon checks these values, so the parser does not list them.
_WORDS = {"agent": tuple(ROOTS), "scope": ("exact", "tree", "repo")}
# Nobody scrolls through more ids than this.
_MOST_IDS = 200


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that you use")
    parser.add_argument(
        "--ids", choices=("sessions", "jobs"), help="print the newest ids; the script runs this"
    )


def run(args: argparse.Namespace) -> None:
    print("\n".join(_ids(args.ids)) if args.ids else _script(args.shell))


def _ids(kind: str) -> list[str]:
    with Client() as client:
        if kind == "jobs":
            return [job["id"] for job in client.jobs.list(limit=_MOST_IDS)]
        here = client.sessions.list(project=".", limit=_MOST_IDS)
        ids = [session["sessionId"] for session in here + client.sessions.list(limit=_MOST_IDS)]
    # An id comes from a file, and bash would run a `$(...)` in it.
    return [word for word in dict.fromkeys(ids) if re.fullmatch(r"\w[\w.-]*", word)]


def _script(shell: str) -> str:
    import shtab

    parser = build_parser()
    sessions, jobs = (
        shtab.cmd(f"command ohctl completion {shell} --ids {kind} 2>/dev/null")
        for kind in ("sessions", "jobs")
    )
    hints: dict[str, object] = dict.fromkeys(("project", "old", "new"), shtab.DIRECTORY)
    _add_hints(
        parser, hints | {"file": shtab.FILE, "id": sessions, "session": sessions, "job_id": jobs}
    )
    script: str = shtab.complete(parser, shell)
    # shtab's zsh script registers itself under `eval` alone, and people also `source` it.
    return script.replace("context[-1] == eval ]]", "context[-1] == (eval|file) ]]")


def _add_hints(parser: argparse.ArgumentParser, hints: dict[str, object]) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for subparser in action.choices.values():
                _add_hints(subparser, hints)
        elif action.dest in _WORDS and not action.choices:
            action.choices = _WORDS[action.dest]
        elif action.dest in hints:
            vars(action)["complete"] = hints[action.dest]
