"""The one dialect of globs, for tool patterns and `writes` alike.

It is that of .gitignore, as pathspec reads it, except that a glob starts at the top of its folder,
`{a,b}` lists choices, `[id]` may also be a name, and a last name with `*` or `?` is a file's.
"""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, product

Pattern = tuple[str, ...]
"""A glob without braces, with one element for each name in a file's path."""

ANY_FOLDERS = "**"
EVERYTHING: Pattern = (ANY_FOLDERS, "*")
# A glob whose braces make more choices than this is taken to cover everything.
MOST_CHOICES = 256
_CHOICES = re.compile(r"(?<!\\)\{([^{},]*,[^{}]*)\}")
_STARS_IN_A_NAME = re.compile(r"(?<=[^/*])\*\*+|\*\*+(?=[^/*])")


def covers(globs: Iterable[str], path: str) -> bool:
    """Whether any glob covers this relative path. Letter case is ignored, as on some disks."""
    name = unicodedata.normalize("NFC", path)
    expressions = (regex for glob in globs for regex in regexes(glob))
    is_inside = not f"{name}/".startswith("../")
    return is_inside and any(re.fullmatch(regex, name, re.I | re.S) for regex in expressions)


@lru_cache(maxsize=1024)
def regexes(glob: str) -> tuple[str, ...]:
    """Regular expressions for the glob. Each path that it covers matches one of them in full."""
    return tuple(
        _translate("/".join(names))
        for pattern in patterns(glob)
        for names in islice(product(*map(_name_readings, pattern)), MOST_CHOICES)
    )


def below(glob: str, folder: str) -> list[str]:
    """What an absolute glob covers in an absolute folder, as globs from that folder."""
    rests = patterns(glob)
    for name in filter(None, folder.split("/")):
        rests = list(dict.fromkeys(rest for pattern in rests for rest in _after(pattern, name)))
    return ["/".join(rest) for rest in rests if rest]


def _after(pattern: Pattern, folder_name: str) -> Iterator[Pattern]:
    """What may be left of the pattern once its start has matched this folder."""
    if pattern[:1] == (ANY_FOLDERS,):
        yield pattern
        yield from _after(pattern[1:], folder_name)
    elif pattern and covers(pattern[:1], folder_name):
        yield pattern[1:]


def syntax_error(glob: str) -> str | None:
    """The reason why the glob would not mean what its writer meant, if there is one."""
    plain = re.sub(r"\\.", "", glob)
    if plain.lstrip().startswith("!"):
        return "a pattern cannot make an exception with `!`"
    if "[:" in plain:
        return "a class such as [:digit:] is not known; write a range such as [0-9]"
    for opening, closing in ("[]", "{}"):
        if plain.count(opening) != plain.count(closing):
            return f"its `{opening}` and `{closing}` do not pair up; put `\\` before one in a name"
    return None if choices(glob) else f"its braces make more than {MOST_CHOICES} choices"


def patterns(glob: str) -> list[Pattern]:
    """Each way to read the glob, with its braces expanded."""
    readings = (pattern for choice in choices(glob) or [""] for pattern in _readings(choice))
    return list(dict.fromkeys(readings))


def choices(glob: str) -> list[str]:
    """The globs that this glob's braces stand for. The list is empty if they are too many."""
    waiting, found = [unicodedata.normalize("NFC", glob.strip())], []
    while waiting:
        choice = waiting.pop()
        if braces := _CHOICES.search(choice):
            head, tail = choice[: braces.start()], choice[braces.end() :]
            waiting += [head + word.strip() + tail for word in reversed(braces[1].split(","))]
        else:
            found.append(choice)
        if len(waiting) + len(found) > MOST_CHOICES:
            return []
    return list(dict.fromkeys(found))


def _readings(glob: str) -> Iterator[Pattern]:
    # To pathspec, the stars of `src/**.py` would stay within one name.
    spanning = _STARS_IN_A_NAME.sub("*/**/*", glob)
    for text in dict.fromkeys([_STARS_IN_A_NAME.sub("*", glob), spanning]):
        names = tuple(name for name in text.split("/") if name not in ("", "."))
        if not names or names[-1] == ANY_FOLDERS:
            yield names[:-1] + EVERYTHING
            continue
        if not text.endswith("/"):
            yield names
        if text.endswith("/") or not re.search(r"[*?]", names[-1]):
            yield names + EVERYTHING


def _name_readings(name: str) -> list[str]:
    """Brackets may be part of the name. If they make a valid set of characters, both count."""
    literal = re.sub(r"(\\.)|[\[\]\\]", lambda found: found[1] or f"\\{found[0]}", name)
    if literal != name and "[[" not in name:
        with contextlib.suppress(ValueError, re.error):
            re.compile(_translate(name))
            return [name, literal]
    return [literal]


def _translate(glob: str) -> str:
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern  # This takes 30 ms.

    # The slash anchors the glob, and makes a leading `!` or `#` an ordinary character.
    expression = str(GitIgnoreBasicPattern.pattern_to_regex(f"/{glob}")[0])
    # pathspec's expressions are made for a search, and ours must match a whole path.
    return ".+" if expression == "." else re.sub(r"^\^|(\(\?:/\|\$\)|/\?\$)$", "", expression)
