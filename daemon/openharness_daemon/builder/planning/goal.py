"""What a goal asks for, as far as its words show."""

import re
import unicodedata
from dataclasses import dataclass

from openharness_daemon.builder.knowledge import FRAMEWORKS, LANGUAGES, SPECIALTIES, WORK, mentions

# A goal can put one of these specialties first.
FOCUSES = (
    *("database", "api", "frontend", "cli", "library", "jobs", "data", "infrastructure"),
    *("protocol", "parsing", "concurrency", "performance", "security"),
)

_JOINERS = ("and", "with", "then", "y", "con", "et", "avec", "und", "mit", "com", "и")
_JOINERS_WITHOUT_SPACES = ("と", "して", "和", "并")
# "Don't touch the database" names an area only to rule it out.
_HANDS_OFF = re.compile(
    r"\b(?:(?:do not|don['’]t|never|without) (?:touch|chang|modify|alter)\w*|no changes? to)"
    r"(?: (?!and\b|but\b|when\b|while\b)[\w-]+){1,3}"
    r"|\b(?:without|no)(?: an?| any)? [\w-]+(?: [\w-]+)? changes?\b"
    r"|(?:[^\s、。ぁ-ん]|の){1,30}(?:は|を|には?|も)(?:変更(?:せず|しない)|(?:変え|触ら|触れ)(?:ず|ない))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Goal:
    work: str
    """A key of WORK, or empty where the words do not say."""
    areas: list[str]
    """The keys of specialties, in the order in which the goal names them."""
    stack: list[str]
    """The languages and frameworks that it names."""
    excluded: list[str]
    """The areas that it says to leave alone."""


def read_goal(text: str) -> Goal:
    untouchable, text = " ".join(_HANDS_OFF.findall(text)), _HANDS_OFF.sub(" ", text)
    frameworks = [
        known for known in FRAMEWORKS if known.area in FOCUSES and _names(text, known.name)
    ]
    positions = {}
    for key in FOCUSES:
        names = [known.name for known in frameworks if known.area == key]
        if found := mentions(text, SPECIALTIES[key].words + names):
            positions[key] = min(found.values())
    languages = [name for name, known in LANGUAGES.items() if known.words and _names(text, name)]
    stack = list(dict.fromkeys(languages + [known.name for known in frameworks]))
    excluded = [key for key in FOCUSES if mentions(untouchable, SPECIALTIES[key].words)]
    return Goal(_work(text), sorted(positions, key=lambda key: positions[key]), stack, excluded)


def _names(text: str, name: str) -> bool:
    """Whether the text names a language or a framework.

    Click, Echo, Express and Go are ordinary words too, so such a name needs its capital letter,
    and the text's first word does not count.
    """
    ordinary = name.isalpha() and name[1:].islower()
    return bool(mentions(text, [name])) and (not ordinary or name in text[1:])


def _work(text: str) -> str:
    """The first kind of work that the text names. A side task, as in "with tests", is skipped."""
    text = unicodedata.normalize("NFKC", text).casefold()
    found = {key: hits for key, work in WORK.items() if (hits := mentions(text, work.words))}
    positions: list[tuple[int, str]] = sorted(
        (min(hits.values()), key) for key, hits in found.items()
    )
    named = [(at, key) for at, key in positions if WORK[key].changes_code or not _joins(text[:at])]
    if len(named) < 2:
        return named[0][1] if named else ""
    (start, first), (end, second) = named[0], named[1]
    between = text[start:end]
    if {first, second} in ({"feature", "tests"}, {"feature", "docs"}) and not _joins(between):
        # In "add unit tests", the tests are the object of the verb, and so they are the work.
        is_object = len(between.split()) <= 3 and len(between) < 30
        return second if first == "feature" and is_object else first
    # "Review and fix" needs a team that can edit.
    return second if not WORK[first].changes_code and _joins(between) else first


def _joins(text: str) -> bool:
    return bool(mentions(text, _JOINERS + _JOINERS_WITHOUT_SPACES))
