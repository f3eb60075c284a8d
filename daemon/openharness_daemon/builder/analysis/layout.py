"""The project's main directories, and where its tests are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from openharness_daemon.builder.analysis.listing import Listing
from openharness_daemon.builder.analysis.model import (
    ROOT,
    Directory,
    Package,
    SourceFile,
    Tests,
    ancestors,
    is_within,
    join,
    parent,
)
from openharness_daemon.builder.analysis.sources import TEST_FOLDERS, TEST_NAME, Sources
from openharness_daemon.builder.knowledge import LANGUAGES

MOST_DIRECTORIES = 14
MOST_TEST_GLOBS = 8
# A directory with more of the code than this is described by its subdirectories.
DOMINANT_SHARE = 0.45
# A directory with less of the code than this is not listed.
MINOR_SHARE = 0.005
MINOR_SHARE_AT_TOP = 0.05
MOST_ROOTS = 24
# A test file of about this length shows the style and is quick to read.
EXAMPLE_LINES = 150

_CONTAINERS = frozenset(
    {"src", "internal", "pkg", "cmd", "packages", "apps", "services", "crates", "libs", "modules"}
)
_C_FILES = {"*.c", "*.h"}
# In a project with no dependency file, a new source file has to be named in one of these.
_BUILD_FILES = ("Makefile", "Makefile.am", "CMakeLists.txt", "meson.build")
_HELPER = re.compile(r"conftest|helper|support|util|factor|setup", re.IGNORECASE)
_TEST_ENDING = re.compile(r"(?:[_.](?:test|spec)|Tests?)\.\w+$")


def find_structure(sources: Sources, packages: list[Package]) -> list[Directory]:
    code = [file for file in sources.files if file.kind == "code"]
    total = sum(file.lines for file in code)
    directories = sorted(_split(ROOT, code, total * DOMINANT_SHARE), key=lambda d: -d.lines)
    # A little code at the top is usually configuration, so it takes more to be listed there.
    shares = {ROOT: MINOR_SHARE_AT_TOP}
    notable = [d for d in directories if d.lines >= total * shares.get(d.path, MINOR_SHARE)]
    kept = sorted(notable[:MOST_DIRECTORIES], key=lambda directory: directory.path)
    for directory in kept:
        directory.about = _about(sources.listing, directory, packages)
    return kept


def find_roots(sources: Sources, packages: list[Package]) -> list[str]:
    """Each package, top directory or kind of top-level file that holds code or builds it."""
    code = [file.path for file in sources.files if file.kind == "code"]
    loose = {path for path in code if "/" not in path}
    if len(loose) > 2 or len(loose) == len(code):
        loose = {f"*{PurePosixPath(path).suffix}" for path in loose}
    if loose & _C_FILES:
        loose |= _C_FILES
    if code and not packages:
        loose.update(name for name in _BUILD_FILES if name in sources.listing)
    folders = Counter(parent(path) for path in code if "/" in path)
    inner = sorted({package.directory for package in packages} - {ROOT})
    roots = Counter[str]()
    for folder, count in folders.items():
        homes = (home for home in inner[: MOST_ROOTS * 4] if is_within(folder, home))
        top = "src/main" if is_within(folder, "src/main") else folder.partition("/")[0]
        roots[top if len(inner) > MOST_ROOTS / 2 else next(homes, top)] += count
    return sorted(f"{root}/" for root, _ in roots.most_common(MOST_ROOTS)) + sorted(loose)


def _split(path: str, files: list[SourceFile], dominant: float) -> Iterator[Directory]:
    """Describes a directory as a whole, or by its subdirectories where those say more."""
    start = len(join(path, ""))
    children: dict[str, list[SourceFile]] = defaultdict(list)
    for file in files:
        name, slash, _ = file.path[start:].partition("/")
        children[name if slash else ""].append(file)
    own = children.pop("", [])
    is_container = path == ROOT or path.rpartition("/")[2] in _CONTAINERS
    has_only_one_folder = len(children) == 1 and not own
    is_large = sum(file.lines for file in files) > dominant
    if not children or not (is_container or has_only_one_folder or is_large):
        yield from _described(path, files, whole=path != ROOT)
        return
    yield from _described(path, own, whole=False)
    for name, inside in children.items():
        yield from _split(join(path, name), inside, dominant)


def _described(path: str, files: list[SourceFile], whole: bool) -> Iterator[Directory]:
    lines = Counter[str]()
    for file in files:
        lines[file.language] += file.lines
    if lines.total():
        language = lines.most_common(1)[0][0]
        ranked = sorted(files, key=lambda file: (file.language != language, -file.lines))
        largest = [file.path for file in ranked[:3]]
        yield Directory(path, language, len(files), lines.total(), largest, whole)


def _about(listing: Listing, directory: Directory, packages: list[Package]) -> str:
    """What the directory says about itself: its package's description or its doc comment."""
    path, name = directory.path, directory.path.rpartition("/")[2]
    for package in packages:
        if path != ROOT and package.description and path.removesuffix("/src") == package.directory:
            return first_sentence(package.description)
    go_comment = r"(?m)^// (Package \w+ .*(?:\n//.*)*)\npackage"
    for file, pattern in [
        ("__init__.py", r'\A(?:#.*\n|\n)*"""\s*([^"]+)'),
        ("doc.go", go_comment),
        (f"{name}.go", go_comment),
        ("mod.rs", r"\A(?:/\*!\s*|//! )(.+(?:\n(?://! )?\w.*)*)"),
    ]:
        if (source := join(path, file)) in listing and (
            match := re.search(pattern, listing.text(source))
        ):
            return first_sentence(re.sub(r"\n//!?", "\n", match[1]))
    return ""


def first_sentence(text: str) -> str:
    paragraph = " ".join(text.strip().split("\n\n")[0].split())
    sentence = re.split(r"(?<=[\w)]{2})\. ", paragraph)[0].rstrip(".")
    return sentence if len(sentence) <= 200 else sentence[:200].rpartition(" ")[0] + "…"


def generated_places(sources: Sources) -> list[str]:
    """The outermost directories that hold only generated files, and such files elsewhere."""
    folders = set(map(parent, set(sources.listing.paths).difference(sources.generated)))
    written = {at for folder in folders for at in ancestors(folder)} | {ROOT}
    places = Counter[str]()
    for path in sources.generated:
        place, above = path, parent(path)
        while above not in written:
            place, above = f"{above}/", parent(above)
        places[place] += 1
    return [place for place, _ in places.most_common()]


def find_tests(sources: Sources, structure: list[Directory]) -> Tests:
    files = [
        file
        for file in sources.files
        if file.kind == "test"
        and not LANGUAGES[file.language].supporting
        and not file.path.endswith("/__init__.py")
    ]
    helpers = [file for file in files if _is_helper(file.path)]
    cases = sorted(set(files) - set(helpers))
    named = [file for file in cases if TEST_NAME.search(file.path.rpartition("/")[2])] or cases
    examples: dict[str, str] = {}
    globs = Counter(_test_glob(file.path) for file in files)
    for file in sorted(named, key=lambda file: abs(file.lines - EXAMPLE_LINES)):
        examples.setdefault(_test_glob(file.path), file.path)
    ranked = [glob for glob, _ in globs.most_common(MOST_TEST_GLOBS)]
    # An example should stand for more than a fifth of the tests.
    typical = [glob for glob in ranked if glob in examples and globs[glob] * 5 > len(cases)]
    return Tests(
        files=len(cases) + len(sources.inline_tests),
        globs=ranked,
        examples=[examples[glob] for glob in typical[:2]],
        helpers=[file.path for file in sorted(helpers, key=lambda file: -file.lines)[:3]],
        inline=bool(sources.inline_tests),
        untested=list(_untested(structure, [f.path for f in cases] + sources.inline_tests)),
    )


def _is_helper(path: str) -> bool:
    name = path.rpartition("/")[2]
    if name == "conftest.py":
        return True
    return not TEST_NAME.search(name) and bool(_HELPER.search(path))


def _test_glob(path: str) -> str:
    *folders, name = path.split("/")
    for depth, folder in enumerate(folders):
        if folder == "__tests__":  # Such folders lie beside the code, all over the project.
            return f"**/{folder}/**"
        if folder.lower() in TEST_FOLDERS:
            return glob_for("/".join(folders[: depth + 1]) + "/")
    if ending := _TEST_ENDING.search(name):
        return f"**/*{ending[0]}"
    return f"**/test_*{PurePosixPath(name).suffix}" if name.startswith("test_") else f"**/{name}"


def glob_for(place: str) -> str:
    """The glob for a file, or for a directory with its trailing slash."""
    return re.sub(r"[\[\]\\]|^[!#]", "?", place) + ("**" if place.endswith("/") else "")


def _untested(structure: list[Directory], tests: list[str]) -> Iterator[str]:
    """Directories that hold no test, and whose name and main files no test's path repeats."""
    folders, paths = set(map(parent, tests)), "\n".join(tests).lower()
    for directory in sorted(structure, key=lambda directory: -directory.lines):
        names = [PurePosixPath(path).stem.lower() for path in (directory.path, *directory.largest)]
        if (
            directory.whole
            and not LANGUAGES[directory.language].supporting
            and not any(is_within(folder, directory.path) for folder in folders)
            and not any(name.removesuffix("s") in paths for name in names)
        ):
            yield directory.path
