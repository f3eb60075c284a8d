"""Tells whether the `writes` of two teammates can overlap. In doubt, the answer is yes."""

import os
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from openharness_agents.contract.launching import globs
from openharness_agents.contract.launching.globs import ANY_FOLDERS, EVERYTHING, Pattern

_WILDCARD = re.compile(r"[*?]|\[.+?\]+|\\.")


def same_file(ours: Iterable[str], theirs: Iterable[str], project: Path) -> tuple[str, str] | None:
    """A glob of each side, such that one file could match both."""
    return _overlapping(ours, theirs, project, slice(None))


def same_folder(
    ours: Iterable[str], theirs: Iterable[str], project: Path
) -> tuple[str, str] | None:
    """A glob of each side, such that one folder could hold a file of both."""
    return _overlapping(ours, theirs, project, slice(-1))


def _overlapping(
    ours: Iterable[str], theirs: Iterable[str], project: Path, part: slice
) -> tuple[str, str] | None:
    sides = (
        [(glob, pattern[part]) for glob in side for pattern in _likely_patterns(glob, project)]
        for side in (ours, theirs)
    )
    pairs = product(*sides)
    return next(((one, other) for (one, a), (other, b) in pairs if _match_one_path(a, b)), None)


def _likely_patterns(glob: str, project: Path) -> list[Pattern]:
    """A plain name may be a file or a folder. The disk tells which, or else its extension."""
    patterns = globs.patterns(glob)
    for names in [names for names in patterns if names + EVERYTHING in patterns]:
        if os.path.isdir(project.joinpath(*names)):
            patterns.remove(names)
        elif "." in names[-1][1:] or os.path.isfile(project.joinpath(*names)):
            patterns.remove(names + EVERYTHING)
    return [tuple(name.lower() for name in pattern) for pattern in patterns]


def _match_one_path(one: Pattern, other: Pattern) -> bool:
    """Whether some path matches both patterns. This searches over pairs of positions in them."""
    seen, open_pairs = set(), [(0, 0)]
    while open_pairs:
        i, j = pair = open_pairs.pop()
        if pair in seen or i > len(one) or j > len(other):
            continue
        seen.add(pair)
        left, right = one[i : i + 1], other[j : j + 1]
        if ANY_FOLDERS in left + right:
            open_pairs += [(i + 1, j), (i, j + 1)]
        elif left and right and _may_share_name(left[0], right[0]):
            open_pairs.append((i + 1, j + 1))
    return (len(one), len(other)) in seen


def _may_share_name(one: str, other: str) -> bool:
    left, right = _WILDCARD.split(one), _WILDCARD.split(other)
    if len(left) == 1 or len(right) == 1:
        return globs.covers([one], other) or globs.covers([other], one)
    starts_agree = left[0].startswith(right[0]) or right[0].startswith(left[0])
    return starts_agree and (left[-1].endswith(right[-1]) or right[-1].endswith(left[-1]))
