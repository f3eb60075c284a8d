"""Judges each tool call for a CLI whose own settings cannot express a teammate's permissions.

The CLI runs this file before a call, with the call as JSON on stdin; exit code 2 refuses it.
It imports nothing of ours, so that it starts quickly. `Assignment.hook_command` writes its rules.
"""

import json
import os
import re
import shlex
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

RULES_FILE = "rules.json"
# The first call creates this file, so its presence also shows that the hook ran.
REFUSALS_FILE = "refusals.txt"
NOTHING = "(?!)"

# Some CLIs have names of their own for the tools that the rules know.
_SAME_TOOL = {"run_shell_command": "Bash", "write_file": "Write", "edit": "Edit"}
_EDIT_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")

# The shell expands nothing in such a word, except for file name patterns.
_WORD = r"""(?>[^\s'"\\$`;&|<>(){}#]|'[^']*'|"(?:[^"\\$`]|\\.)*"|\\.)++"""
_PIECE = re.compile(
    rf"(?P<quiet>2>&1|[12]?> ?/dev/null)(?=[\s;&|]|$)|(?P<word>{_WORD})|(?P<end>&&|\|\||[;|\n])"
    r"|(?P<other>[^ \t])"
)
_READING = re.compile(
    r"(cat|cd|cut|diff|echo|find|grep|head|ls|nl|pwd|rg|stat|tail|tr|true|wc)( .*)?"
    r"|git (diff|log|ls-files|show|status)( .*)?|sed -n [\d,$]+p( [^- ][^ ]*)*|sort( -[nru]+)?"
)
_WRITING_OPTION = re.compile(r"-(delete|exec|ok|fprint|fls)|--(out|pre(=|$)|hostname-bin|ext-diff)")
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)", re.MULTILINE)
_PATCH_COMMAND = re.compile(r"apply_patch <<'(\w+)'\n(?:(?!\1$).*\n)*\1\s*", re.MULTILINE)


def possibly_patched_files(patch: str) -> list[str]:
    """The files that any CLI could take a patch to name, since some accept an indented header."""
    return [path.strip() for path in _PATCHED.findall(patch)]


class Rules(NamedTuple):
    """Each text is a regular expression, except for `directory` and `allowed`.

    A path is matched relative to the directory, or as an absolute path if it lies outside.
    """

    directory: str = ""
    """The real path of the working directory."""
    editable: str = NOTHING
    protected: str = NOTHING
    """The exceptions to `editable`. They match in any letter case, as names do on some disks."""
    unreadable: str = NOTHING
    """The files that no tool or reading command may name. They too match in any letter case."""
    allowed: Sequence[str] | None = ()
    """The beginnings of the allowed commands. None allows any command."""
    forbidden: str = NOTHING
    """The exceptions to `allowed`."""
    tools: str = NOTHING
    """The permitted tools, other than those for commands and edits."""
    may_read: bool = False
    """Whether common commands that only read are allowed too."""
    lists_refusals: bool = True

    def may_edit(self, path: str) -> bool:
        written = os.path.join(self.directory, path)
        # A program may take `..` from the name or from where a symlink leads, so both must pass.
        plain = os.path.normpath(written)
        real = {self._name_of(os.path.realpath(each)) for each in (written, plain)}
        # A symlink with a protected name protects what it leads to.
        names = real | {name for name in [self._name_of(plain)] if not name.startswith("/")}
        return all(re.fullmatch(self.editable, name, re.S) for name in real) and not any(
            re.fullmatch(self.protected, name, re.S | re.I) for name in names
        )

    def is_unreadable(self, path: str) -> bool:
        """Whether the path, or the file to which it leads, may not be read."""
        if self.unreadable == NOTHING:
            return False
        plain = os.path.normpath(os.path.join(self.directory, os.path.expanduser(path)))
        names = {self._name_of(plain), self._name_of(os.path.realpath(plain))}
        return any(re.fullmatch(self.unreadable, name, re.S | re.I) for name in names)

    def _name_of(self, path: str) -> str:
        """The path relative to the directory, or the whole path if it lies outside.

        The path may spell the directory in another letter case, so the disk is asked.
        """
        names = path.split("/")
        depth = self.directory.count("/") + 1
        folder = "/".join(names[:depth])
        is_inside = os.path.exists(folder) and os.path.samefile(folder, self.directory)
        return unicodedata.normalize("NFC", "/".join(names[depth:]) if is_inside else path)

    def may_run(self, command: str) -> bool:
        if re.search(rf"(^|[;&|(`\n])\s*({self.forbidden})", command):
            return False
        if self.unreadable != NOTHING and any(map(self.is_unreadable, _words_read(command))):
            return False
        if self.allowed is None or command in self.allowed:
            return True
        parts = _simple_commands(command)
        starts = [each[0] for each in map(_simple_commands, self.allowed) if len(each) == 1]
        return bool(parts) and all(
            any(words[: len(start)] == start for start in starts)
            or (self.may_read and _only_reads(words))
            for words in parts
        )

    def refusal(self, tool: str, given: dict[str, Any]) -> str | None:
        """Describes a refused call in a few words. The result is None for a permitted call."""
        command = str(given.get("command", ""))
        path = given.get("notebook_path" if tool == "NotebookEdit" else "file_path")
        if tool == "apply_patch" or (tool == "Bash" and _PATCH_COMMAND.fullmatch(command)):
            paths = possibly_patched_files(command)
            refused = [path for path in paths if not self.may_edit(path)]
            # A shell call does not say in which folder it runs, so a relative path proves nothing.
            if tool == "Bash" and self.allowed is not None:
                refused += [path for path in paths if not os.path.isabs(path)]
            return f"apply_patch: {refused[0]}" if refused else None
        if tool == "Bash":
            return None if self.may_run(command) else f"shell: {command}"
        if tool in _EDIT_TOOLS:
            return None if path and self.may_edit(path) else f"{tool}: {path}"
        path = path or given.get("path")
        if isinstance(path, str) and self.is_unreadable(path):
            return f"{tool}: {path}"
        return None if re.fullmatch(self.tools, tool) else tool


def _simple_commands(line: str) -> list[list[str]]:
    """The words of each command. The list is empty if the line redirects or substitutes."""
    commands: list[list[str]] = [[]]
    for piece in _PIECE.finditer(line):
        if piece["other"]:
            return []
        if piece["end"]:
            commands.append([])
        elif piece["word"]:
            commands[-1] += shlex.split(piece["word"])
    return [words for words in commands if words]


def _only_reads(words: list[str]) -> bool:
    is_known = " " not in words[0] and _READING.fullmatch(" ".join(words))
    return bool(is_known) and not any(map(_WRITING_OPTION.match, words))


def _words_read(line: str) -> list[str]:
    """The arguments of the commands that only read. Any of them may name a file."""
    return [word for words in _simple_commands(line) if _only_reads(words) for word in words[1:]]


def main(folder: str) -> int:
    with open(os.path.join(folder, RULES_FILE), encoding="utf-8") as file:
        rules = Rules(**json.load(file))
    call = json.load(sys.stdin.buffer)
    given = call["tool_input"]
    tool = _SAME_TOOL.get(call["tool_name"], call["tool_name"])
    refusal = rules.refusal(tool, given if isinstance(given, dict) else {})
    with open(os.path.join(folder, REFUSALS_FILE), "a", encoding="utf-8") as file:
        if not refusal:
            return 0
        if rules.lists_refusals:
            print(" ".join(refusal.split()), file=file)
    sys.stderr.write(
        "This teammate was not approved for that. Keep to the files and commands that your "
        "rules name, with no redirection or substitution, and report what you could not do."
    )
    if tool == "Bash" and refusal.startswith("apply_patch"):
        sys.stderr.write(" A patch in a shell command must name each file by its absolute path.")
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
