"""Splits a shell command into simple commands, and keeps how they are joined and grouped."""

import re
from typing import NamedTuple

from openharness_client.handoff.checks.programs import is_wrapper

MOST_WORDS = 60
PIPES = ("|", "|&")

_HERE_DOCUMENT = r"""(?s)<<-? ?["']?(\w+)["']?([^\n]*).*?(?:\n\s*\1(?=\n)|\Z)"""
_TOKEN = (
    r"""#[^\n]*|\d?>&\d|&>|&&|\|[|&]?|[&;()\n]"""
    r"""|(?>\$\([^()]*\)|[^\s"'\\|&;()$]+|\$|\\.|'[^']*'|"(?>[^"\\]+|\\.)*+")++"""
)
_OPERATORS = frozenset(("&&", "||", "|", "|&", "&", ";", "\n"))
_OPENERS = ("{", "for", "while", "until", "if")
_CLOSERS = ("}", "done", "fi")


class SimpleCommand(NamedTuple):
    """The end of a group counts as a command too, with the group's redirections and operator."""

    words: list[str]
    operator: str
    """The operator that follows the command."""
    group_size: int = 0
    """For the end of a group, how many of the commands before it are inside the group."""


def split(command: str) -> list[SimpleCommand]:
    if "<<" in command:
        command = re.sub(_HERE_DOCUMENT, r"\2", command)
    splitter = _Splitter()
    for token in re.findall(_TOKEN, command.replace("\\\n", " ")):
        splitter.take(token)
    splitter.take(";")
    return splitter.commands


class _Splitter:
    def __init__(self) -> None:
        self.commands: list[SimpleCommand] = []
        self._words: list[str] = []
        self._groups: list[tuple[int, bool]] = []
        """Where each open group starts, and whether `$(` captures its output."""
        self._group_size = 0

    def take(self, token: str) -> None:
        is_first = self._words in ([], ["do"], ["then"], ["else"], ["time"])
        if token in _OPERATORS:
            self._end(token)
        elif token == ")" or (token in _CLOSERS and is_first):
            self._close_group(token)
        elif token == "(" or (token in _OPENERS and is_first):
            self._groups.append((len(self.commands), "".join(self._words[-1:]).endswith("$")))
        elif token[0] != "#" and len(self._words) < MOST_WORDS:
            self._words.append(
                token[1:-1] if token[0] in "'\"" and token[0] == token[-1] else token
            )

    def _close_group(self, token: str) -> None:
        self._end(";")
        self._words = [token]
        if self._groups:
            start, is_captured = self._groups.pop()
            self._group_size = len(self.commands) - start
            self._words += [">"] * is_captured
            if token in (")", "}") and self._group_size:
                self._pass_status_on()

    def _pass_status_on(self) -> None:
        """A group exits with its last command's status, as if `&&` joined that to its end."""
        if self.commands[-1].operator != "&":
            self.commands[-1] = self.commands[-1]._replace(operator="&&")

    def _end(self, operator: str) -> None:
        words, size = self._words, self._group_size
        self._words, self._group_size = [], 0
        script, rest = _inner_script(words)
        if script and (inner := split(script)):
            self.commands += inner
            self._pass_status_on()
            words, size = [")", *rest], len(inner)
        if words:
            self.commands.append(SimpleCommand(words, operator, size))


def _inner_script(words: list[str]) -> tuple[str, list[str]]:
    """The script in `bash -c '…'` or in `OUT=$(…)`, and the redirections that apply to it."""
    if len(words) == 1 and (captured := re.fullmatch(r'(?s)\w+="?\$\((.*)\)"?', words[0])):
        return captured[1], [">"]
    shell = next(
        (at for at, word in enumerate(words) if re.fullmatch(r"(?:.*/)?\w{0,2}sh", word)), -1
    )
    if shell >= 0 and is_wrapper(words):
        for at in range(shell + 1, len(words) - 1):
            if re.fullmatch(r"-[a-z]*c", words[at]):
                return words[at + 1], words[at + 2 :]
    return "", []
