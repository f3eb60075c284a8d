"""What a goal asks for, as far as its words show."""

import unicodedata
from dataclasses import dataclass

from openharness_daemon.builder.knowledge import FRAMEWORKS, LANGUAGES, SPECIALTIES, WORK, mentions

# The specialties that a goal can put first.
FOCUSES = (
    *("database", "api", "frontend", "cli", "library", "jobs", "data", "infrastructure"),
    *("protocol", "parsing", "concurrency", "performance", "security"),
)

_JOINERS = (
    "and",
    "with",
    "then",
    "y",
    "con",
    "et",
    "avec",
    "und",
    "mit",
    "com",
    "и",
    "と",
    "して",
    "和",
    "并",
)


@dataclass(frozen=True)
class Goal:
    work: str
    """A key of WORK, or empty where the words do not say."""
    areas: list[str]
    """In the order in which they are named."""
    stack: list[str]
    """The languages and frameworks that it names."""


def read_goal(text: str) -> Goal:
    frameworks = [
        known for known in FRAMEWORKS if known.area in FOCUSES and _names(text, known.name)
    ]
    places = {}
    for key in FOCUSES:
        names = [known.name for known in frameworks if known.area == key]
        if found := mentions(text, SPECIALTIES[key].words + names):
            places[key] = min(found.values())
    languages = [name for name, known in LANGUAGES.items() if known.words and _names(text, name)]
    stack = list(dict.fromkeys(languages + [known.name for known in frameworks]))
    return Goal(_work(text), sorted(places, key=places.__getitem__), stack)


def _names(text: str, name: str) -> bool:
    """Only in its own spelling: Click, Echo, Express and Go are ordinary words too."""
    ordinary = name.isalpha() and name[1:].islower()
    return bool(mentions(text, [name])) and (not ordinary or name in text[1:])


def _work(text: str) -> str:
    """The first kind of work that is named, less what only comes along, as in "with tests"."""
    text = unicodedata.normalize("NFKC", text).casefold()
    found = {key: hits for key, work in WORK.items() if (hits := mentions(text, work.words))}
    places: list[tuple[int, str]] = sorted((min(hits.values()), key) for key, hits in found.items())
    named = [(at, key) for at, key in places if WORK[key].changes_code or not _joins(text[:at])]
    if len(named) < 2:
        return named[0][1] if named else ""
    (start, first), (end, second) = named[0], named[1]
    between = text[start:end]
    if {first, second} in ({"feature", "tests"}, {"feature", "docs"}) and not _joins(between):
        is_object = len(between.split()) <= 3 and len(between) < 30  # "add unit tests"
        return (second if first == "feature" else first) if is_object else first
    # "Review and fix" needs a team that can edit.
    return second if not WORK[first].changes_code and _joins(between) else first


def _joins(text: str) -> bool:
    return bool(mentions(text, _JOINERS))
