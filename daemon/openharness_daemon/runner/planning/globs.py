"""The `writes` globs: which paths they cover, and whether two of them can meet.

A glob starts at the project. `*` stays within one name, `**` spans folders, `{a,b}` lists
choices, and a folder stands for everything in it. Letter case is ignored, as some disks do.
"""

import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

Pattern = tuple[str, ...]  # one element for each name in a file's path

ANY_FOLDERS = "**"
EVERYTHING: Pattern = (ANY_FOLDERS, "*")
MOST_CHOICES = 64  # past this, a glob is taken to cover everything
_WILDCARD = re.compile(r"[*?]|\[.+?\]")
_CHOICES = re.compile(r"\{([^{},]*,[^{}]*)\}")


def patterns(glob: str, project: Path) -> list[Pattern]:
    choices = [glob.strip()]
    while found := next(filter(None, map(_CHOICES.search, choices)), None):
        head, tail = found.string[: found.start()], found.string[found.end() :]
        choices.remove(found.string)
        choices += [head + choice + tail for choice in found[1].split(",")]
        if len(choices) > MOST_CHOICES:
            return [EVERYTHING]
    return [pattern for choice in choices for pattern in _readings(choice, project)]


def _readings(glob: str, project: Path) -> list[Pattern]:
    names = tuple(name for name in glob.casefold().split("/") if name not in ("", "."))
    on_disk = project / glob.lstrip("/")
    if not names or names[-1] == ANY_FOLDERS:
        return [names[:-1] + EVERYTHING]
    if glob.endswith("/") or os.path.isdir(on_disk):
        return [names + EVERYTHING]
    if os.path.isfile(on_disk) or _WILDCARD.search(names[-1]) or "." in names[-1][1:]:
        return [names]
    return [names, names + EVERYTHING]  # not there yet, and it could be either


def covers(globs: Iterable[Pattern], path: str) -> bool:
    names = tuple(path.casefold().split("/"))
    return names[0] != ".." and any(_align(glob, names, _matches) for glob in globs)


def same_file(one: Pattern, other: Pattern) -> bool:
    return _align(one, other, _may_share_name)


def same_folder(one: Pattern, other: Pattern) -> bool:
    return _align(one[:-1], other[:-1], _may_share_name)


def _align(one: Pattern, other: Pattern, fits: Callable[[str, str], bool]) -> bool:
    """Whether some path can be read as both: a search over pairs of positions."""
    seen, open_pairs = set(), [(0, 0)]
    while open_pairs:
        i, j = pair = open_pairs.pop()
        if pair in seen or i > len(one) or j > len(other):
            continue
        seen.add(pair)
        left, right = one[i : i + 1], other[j : j + 1]
        if ANY_FOLDERS in left + right:
            open_pairs += [(i + 1, j), (i, j + 1)]
        elif left and right and fits(left[0], right[0]):
            open_pairs.append((i + 1, j + 1))
    return (len(one), len(other)) in seen


def _matches(pattern: str, name: str) -> bool:
    return pattern == name or fnmatchcase(name, pattern)  # `[id]` may be a folder's own name


def _may_share_name(one: str, other: str) -> bool:
    left, right = _WILDCARD.split(one), _WILDCARD.split(other)
    if len(left) == 1 or len(right) == 1:
        return _matches(one, other) or _matches(other, one)
    starts_agree = left[0].startswith(right[0]) or right[0].startswith(left[0])
    return starts_agree and (left[-1].endswith(right[-1]) or right[-1].endswith(left[-1]))
