"""What the Builder knows, read from the TOML tables beside this file."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Language:
    name: str
    extensions: list[str]
    ecosystem: str = ""
    """Which dependency files and frameworks belong to it."""
    supporting: bool = False
    """True for scripts, markup and styles, which are primary only if there is nothing else."""
    words: list[str] = field(default_factory=list)
    advice: str = ""
    test_advice: str = ""


@dataclass(frozen=True)
class Framework:
    name: str
    ecosystem: str
    packages: list[str] = field(default_factory=list)
    """Dependency names. A trailing `*` stands for any ending."""
    imports: list[str] = field(default_factory=list)
    """Module names, where they differ from the packages."""
    files: list[str] = field(default_factory=list)
    """The configuration files at the root that show that it is used."""
    build_time: bool = False
    """Whether it counts as used when it is a development dependency that no code imports."""
    area: str = ""
    marker: str = ""
    """A pattern that a file must hold for its import to count towards the area."""
    advice: str = ""


@dataclass(frozen=True)
class Specialty:
    """An area of expertise, and the teammate that has it."""

    key: str
    title: str
    name: str
    profile: str
    role: str
    domain: str = ""
    """The word for it in a team's `spec_id` and slug."""
    weight: int = 1
    routine: bool = False
    """Whether its work is repetitive enough for a cheaper model."""
    words: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """Names of directories and files that belong to the area, once something else shows it."""
    whole_package: bool = False
    """Whether a nested package that holds some of the area belongs to it as a whole."""
    signs: dict[str, str] = field(default_factory=dict)
    """Files that show the area by themselves: a label, and a pattern for the end of a path."""
    advice: list[str] = field(default_factory=list)
    review: str = ""
    test: str = ""
    report: str = ""

    @property
    def topic(self) -> str:
        """The title, for the middle of a sentence."""
        return self.title if self.title[1].isupper() else self.title[0].lower() + self.title[1:]


@dataclass(frozen=True)
class Profile:
    """A kind of teammate, such as a tester or a reviewer."""

    tools: list[str]
    method: list[str]
    report: str
    reason: str

    @property
    def edits(self) -> bool:
        return "Edit" in self.tools


@dataclass(frozen=True)
class Work:
    """A kind of work that a goal asks for."""

    meaning: str
    words: list[str]
    plan_aim: str
    run_aim: str
    changes_code: bool = False
    domain: str = ""
    advice: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CommandRules:
    locks: list[str]
    lists: dict[str, list[list[str]]]


def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


_FIRST_CJK_CHARACTER = "\u2e80"
_ROLES = _table("roles")
LANGUAGES = {name: Language(name, **row) for name, row in _table("languages").items()}
FRAMEWORKS = [
    Framework(name, ecosystem, **row)
    for ecosystem, rows in _table("frameworks").items()
    for name, row in rows.items()
]
SPECIALTIES = {key: Specialty(key, **row) for key, row in _table("specialties").items()}
COMMANDS = {key: CommandRules(row.pop("locks", []), row) for key, row in _table("commands").items()}
QUESTIONS = _table("questions")
PROFILES = {key: Profile(**row) for key, row in _ROLES["profile"].items()}
WORK = {key: Work(**row) for key, row in _ROLES["work"].items()}


def mentions(text: str, words: Iterable[str]) -> dict[str, int]:
    """Which of the words the text holds, and where.

    A trailing `*` stands for any ending. A Chinese, Japanese or Korean word matches anywhere.
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    found = {}
    for word in words:
        stem = word.casefold().removesuffix("*")
        if stem not in folded:
            continue
        if max(stem) >= _FIRST_CJK_CHARACTER:
            found[word] = folded.index(stem)
            continue
        ending = "" if word.endswith("*") else r"s?(?![a-z0-9à-ÿа-я])"
        if match := re.search(rf"(?<![a-z0-9à-ÿа-я]){re.escape(stem)}{ending}", folded):
            found[word] = match.start()
    return found
