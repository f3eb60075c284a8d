from __future__ import annotations

from openharness_agents import ROOTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

SUMMARY = "Print a tab-completion script for bash, zsh or fish"
EXAMPLE = "ohctl completion fish > ~/.config/fish/completions/ohctl.fish"

# The daemon checks these values, so the parser does not list them.
_WORDS = {"agent": tuple(ROOTS), "scope": ("exact", "tree", "repo")}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that you use")


def run(args: argparse.Namespace) -> int:
    import shtab

    from openharness_client.main import build_parser

    parser = build_parser()
    directory, file = shtab.DIRECTORY, shtab.FILE
    _add_hints(parser, {"project": directory, "old": directory, "new": directory, "file": file})
    script = shtab.complete(parser, args.shell)
    # shtab's zsh script registers itself under `eval` alone, and people also `source` it.
    print(script.replace("context[-1] == eval ]]", "context[-1] == (eval|file) ]]"))
    return 0


def _add_hints(parser: argparse.ArgumentParser, paths: dict[str, object]) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for subparser in action.choices.values():
                _add_hints(subparser, paths)
        elif action.dest in _WORDS and not action.choices:
            action.choices = _WORDS[action.dest]
        elif action.dest in paths:
            vars(action)["complete"] = paths[action.dest]
