"""What each teammate may write and run."""

import re
from collections import Counter, defaultdict
from itertools import permutations, product, takewhile

from openharness_agents.contract.launching.globs import covers
from openharness_daemon.builder.analysis.layout import glob_for
from openharness_daemon.builder.analysis.model import (
    ROOT,
    Analysis,
    Directory,
    Toolchain,
    in_places,
    is_within,
    parent,
)
from openharness_daemon.builder.knowledge import LANGUAGES, PROFILES, Specialty
from openharness_daemon.builder.planning.lineup import GENERALISTS
from openharness_daemon.teams import manager_docs

Places = dict[str, list[str] | None]
"""The files and directories of each implementer, by its specialty. None means "not known"."""

MOST_PACKAGE_FILES = 4
# More globs would be unreadable in the approval text and in a prompt.
MOST_GLOBS = 30
FEWEST_FOLDED = 4
_READ_HISTORY = ["git diff", "git log", "git status"]
# In a project without tests, the first ones go here.
_USUAL_TESTS = {
    "go": ["**/*_test.go"],
    "python": ["tests/**"],
    "node": ["**/*.test.*", "tests/**"],
    "rust": ["tests/**"],
    "jvm": ["**/src/test/**"],
    "ruby": ["spec/**", "test/**"],
    "php": ["tests/**"],
}
_BROWSER_LANGUAGES = ("TypeScript", "JavaScript", "Vue", "Svelte", "CSS")
_LOCK_FILES = {"go.mod": "go.sum", "Cargo.toml": "Cargo.lock"}


def divide_code(analysis: Analysis, keys: list[str]) -> Places:
    """Gives each implementer its places.

    One of them also takes whatever the others leave, so that no part of a task lacks an owner.
    """
    places = {key: list(area.places) for key in keys if (area := analysis.areas.get(key))}
    rest_owner = default_owner(keys)
    if "frontend" in places and rest_owner != "frontend" and rest_owner in places:
        places["frontend"] = _whole_front_end(analysis, places["frontend"], places[rest_owner])
    taken = [place for key in places if key != rest_owner for place in places[key]]
    rest = [root for root in analysis.roots if not in_places(taken, root)]
    own = [place for place in places.get(rest_owner, []) if not in_places(rest, place)]
    files = [
        package.path for package in analysis.packages if not in_places(taken + rest, package.path)
    ]
    files = files[:MOST_PACKAGE_FILES]
    files += [lock for name, lock in _LOCK_FILES.items() if name in files]
    places[rest_owner] = rest + own + files if analysis.roots else []
    return {key: places.get(key) or None for key in keys}


def without_overlaps(analysis: Analysis, places: Places) -> Places:
    """Each implementer's places, without the other implementers' directories inside them."""
    children = defaultdict(list)
    for folder in analysis.folders:
        children[f"{parent(folder)}/"].append(f"{folder}/")

    def without(place: str, others: list[str]) -> list[str]:
        if not any(o != place and o.endswith("/") and in_places([place], o) for o in others):
            return [place]
        rest = (child for child in children[place] if child not in others)
        return [f"{place}*", *(part for child in rest for part in without(child, others))]

    apart: Places = {}
    for key, own in places.items():
        others = [place for other in places if other != key for place in places[other] or []]
        parts = list(dict.fromkeys(part for place in own or [] for part in without(place, others)))
        apart[key] = parts if 0 < len(parts) <= MOST_GLOBS else own
    return apart


def shared_place(places: Places) -> str:
    """A file or directory that two implementers own, or "" if none is known."""
    for first, second in permutations(filter(None, places.values()), 2):
        for outer, inner in product(first, second):
            beside = parent(outer) == parent(inner) and covers([outer], inner)
            if in_places([outer], inner) or beside:
                return inner
    return ""


def _whole_front_end(analysis: Analysis, front: list[str], back: list[str]) -> list[str]:
    """Beside a back end in another language, the front end owns all scripts and styles."""

    def for_browser(places: list[str]) -> set[bool]:
        return {
            directory.language in _BROWSER_LANGUAGES
            for directory in analysis.structure
            if in_places(places, f"{directory.path}/") or directory.path in map(parent, places)
        }

    if for_browser(back) != {False}:  # The set is empty if the back end's language is not known.
        return front
    roots = [root for root in analysis.roots if root.endswith("/")]
    roots = [root for root in roots if for_browser([root]) == {True}]
    return roots + [place for place in front if not in_places(roots, place)]


def default_owner(keys: list[str]) -> str:
    """The implementer that owns what no other does."""
    broadest = (key for key in (*GENERALISTS, "api", "cli", "data") if key in keys)
    return next(broadest, min(keys, key=lambda key: key == "database"))


def writes_of(specialty: Specialty, analysis: Analysis, places: Places) -> list[str] | None:
    if not PROFILES[specialty.profile].edits:
        return []
    if specialty.key == "docs":
        return manager_docs.WRITES
    if specialty.profile == "implementer":
        owned = places.get(specialty.key)
        return [glob_for(place) for place in owned] if owned else None
    globs = analysis.tests.globs or _USUAL_TESTS.get(analysis.ecosystem, [])
    if "frontend" in analysis.areas:  # A component's test needs JSX.
        globs = globs + [f"{glob}x" for glob in globs if glob.endswith((".ts", ".js"))]
    if analysis.ecosystem == "rust":  # Rust's unit tests sit in the source files.
        globs = [*globs, "**/*.rs"]
    return list(dict.fromkeys(globs)) or None


def folded(globs: list[str]) -> list[str]:
    """One glob for what many sibling directories have in common, such as `*/models.py`."""
    shapes = {glob: re.sub(r"[^/]+(/[^/*]+(?:/\*\*)?)$", r"*\1", glob) for glob in globs}
    counts = Counter(shapes.values())
    kept = (shape if counts[shape] >= FEWEST_FOLDED else glob for glob, shape in shapes.items())
    return list(dict.fromkeys(kept))


def directories_of(
    analysis: Analysis, writes: list[str], others: list[list[str]]
) -> list[Directory]:
    """The directories in which no other implementer has a narrower glob than this one."""

    def claim(globs: list[str], directory: Directory) -> int:
        """How closely the globs name the directory. It is 0 if they do not reach it."""
        places = [glob.rstrip("*") if "/" in glob else ROOT for glob in globs]
        if directory.path == ROOT:
            return 1 if ROOT in places else 0
        covering = (p for p in places if p != ROOT and is_within(directory.path, p))
        holds_a_file = any(parent(place) == directory.path for place in places)
        return max(map(len, covering), default=len(directory.path) if holds_a_file else 0)

    return [
        directory
        for directory in analysis.structure
        if claim(writes, directory) >= max([1, *(claim(globs, directory) for globs in others)])
    ]


def toolchains_for(analysis: Analysis, directories: list[Directory]) -> list[Toolchain]:
    """The toolchains that check these directories, or all toolchains if that is not known."""
    used = []
    for directory in directories:
        ecosystem = LANGUAGES[directory.language].ecosystem
        fitting = (c for c in analysis.toolchains if c.ecosystem in (ecosystem, ""))
        around = [chain for chain in fitting if is_within(directory.path, chain.directory)]
        used += sorted(around, key=lambda chain: len(chain.directory))[-1:]
    chains = [chain for chain in analysis.toolchains if chain in used]
    if not any(chain.test for chain in chains):
        return analysis.toolchains
    return chains


def allow_of(specialty: Specialty, analysis: Analysis, chains: list[Toolchain]) -> list[str]:
    """A teammate's `allow`. An entry also allows further arguments, so placeholders are cut off."""
    profile = PROFILES[specialty.profile]
    if "Bash" not in profile.tools or specialty.key == "docs":
        return []
    commands = []
    for chain in chains:
        one_test = " ".join(takewhile(lambda word: "<" not in word, chain.one_test.split()))
        commands += [chain.test, one_test]
        if specialty.profile != "researcher":
            commands += chain.lint
        if profile.edits:
            commands += chain.tools
        if specialty.key == "database":
            commands.append(chain.generate)
    if analysis.in_git and not profile.edits:
        commands += _READ_HISTORY
    commands = list(dict.fromkeys(filter(None, commands)))
    tests = {chain.test for chain in chains}
    prefixes = tuple(f"{command} " for command in commands)
    return [command for command in commands if command in tests or not command.startswith(prefixes)]
