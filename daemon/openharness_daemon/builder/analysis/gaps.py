"""Which expertise the project calls for, with the evidence, and who already has it."""

import math
import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from openharness_daemon.builder.analysis.model import (
    ROOT,
    Analysis,
    ExistingAgent,
    Expertise,
    SourceFile,
    counted,
    is_within,
    lineage,
    parent,
    some,
)
from openharness_daemon.builder.analysis.sources import Sources, folder_kind
from openharness_daemon.builder.knowledge import SPECIALTIES, Specialty, mentions
from openharness_daemon.builder.ownership import stamp_of
from openharness_daemon.teams.files import AGENTS_DIR, read_text

# Fewer test files than this for each source file is thin in any language.
THIN_TESTS = 0.2
SMALL_PROJECT_FILES = 30
MOST_PLACES = 8
# Every app of a Django project has models and migrations of its own.
MOST_DATABASE_PLACES = 100
MOST_CANDIDATES = 200
_MODELS = re.compile(r"(?:^|/)(?:models|entity|entities)[./]", re.IGNORECASE)
_FROM_FILES = (
    *("database", "api", "frontend", "cli", "jobs", "data", "infrastructure", "security"),
    *("parsing", "concurrency"),
)


def find_areas(analysis: Analysis, sources: Sources) -> dict[str, Expertise]:
    code = _Code(sources.listing.paths, sources.files)
    areas = [_from_files(SPECIALTIES[key], analysis, code) for key in _FROM_FILES]
    areas += [_testing(analysis), _architecture(analysis), _library(analysis, sources)]
    found = {area.key: area for area in areas if area.evidence}
    if {"library", "api"} <= found.keys() and not any(
        use.framework.area == "api" and use.framework.packages for use in analysis.frameworks
    ):
        api = found.pop("api")
        score = api.score * SPECIALTIES["protocol"].weight / SPECIALTIES["api"].weight
        found["protocol"] = replace(api, key="protocol", score=score)
    _add_hot_spots(analysis.hot_spots, found)
    for agent in analysis.agents:
        for key in () if agent.generated else _covered(agent, analysis):
            if key in found:
                found[key].covered_by = found[key].covered_by or agent.path
    return found


class _Code:
    """The project's own code, indexed once for every specialty."""

    def __init__(self, paths: list[str], files: list[SourceFile]) -> None:
        self.lines = {file.path: file.lines for file in files if file.kind == "code"}
        self.total_lines = sum(self.lines.values())
        others = {file.path for file in files if file.kind != "code"}
        own = (path for path in paths if path not in others and folder_kind(parent(path)) == "code")
        self.listing = "\n" + "\n".join(own) + "\n"
        self.folder_sizes = Counter(map(parent, self.lines))
        self.by_name: dict[str, list[str]] = {}
        """Directories and files by their bare name."""
        for folder in {at for leaf in self.folder_sizes for at in lineage(leaf)}:
            self.by_name.setdefault(folder.rpartition("/")[2].lower(), []).append(f"{folder}/")
        for path in self.lines:
            self.by_name.setdefault(path.rpartition("/")[2].partition(".")[0], []).append(path)

    def matching(self, pattern: str) -> list[str]:
        """The paths that end in the pattern."""
        found = []
        for match in re.finditer(f"(?:{pattern})\n", self.listing):
            start = self.listing.rfind("\n", 0, match.start()) + 1
            if match[0].startswith(".") or self.listing[match.start() - 1] in "/\n":
                found.append(self.listing[start : match.end() - 1])
        return found


def _from_files(specialty: Specialty, analysis: Analysis, code: _Code) -> Expertise:
    area, files = Expertise(specialty.key), list[str]()
    for label, pattern in specialty.signs.items():
        if matches := code.matching(pattern):
            folders = list(dict.fromkeys(map(parent, matches)))
            where = some(matches if len(matches) < 3 or ROOT in folders else folders)
            if len(folders) > 3 and (common := os.path.commonpath(folders)):
                where = f"under {common}"
            area.evidence.append(f"{counted(len(matches), label)} ({where})")
            files += matches
            if label == "migrations":
                area.migrations = [f"{_migrations_folder(folder)}/" for folder in folders]
                area.migrations = list(dict.fromkeys(area.migrations))[:MOST_DATABASE_PLACES]
                area.examples.append(matches[-1])
    has_signs = bool(files)
    for use in analysis.frameworks:
        if use.framework.area == specialty.key and (use.files or not use.framework.marker):
            used = f", used in {counted(len(use.files), 'files')}" if use.files else ""
            area.evidence.append(f"{use.framework.name} ({use.source}{used})")
            files += use.files
    named = _named_places(specialty, files, code, analysis) + area.migrations
    area.places = _places(specialty, files, named, code, analysis)
    inside = [path for path in dict.fromkeys(files) if holds(area.places, path)]
    inside.sort(key=lambda path: (not holds(named, path), -code.lines.get(path, 0)))
    area.examples += [path for path in inside if not holds(area.migrations, path)][:2]
    places = tuple(area.places)
    lines = (
        sum(count for path, count in code.lines.items() if path.startswith(places)) if files else 0
    )
    users, in_places = len(set(files)) / max(len(code.lines), 1), lines / max(code.total_lines, 1)
    area.share = max(users, in_places)
    area.score = specialty.weight * (0.5 + min(1.0, 2 * math.sqrt(max(users, in_places / 2))))
    if specialty.whole_package and not has_signs and analysis.code_files > SMALL_PROJECT_FILES:
        area.score /= 2  # an adapter for a front-end framework is no front end
    return area


def _migrations_folder(folder: str) -> str:
    """Some tools give each migration a folder of its own."""
    return parent(folder) if folder.rpartition("/")[2][:1].isdigit() else folder


def _named_places(
    specialty: Specialty, files: list[str], code: _Code, analysis: Analysis
) -> list[str]:
    """Places with a telling name. A `store` in the front end is not the back end's database."""
    homes = {_home(path, analysis) for path in files[:MOST_CANDIDATES]}
    endings = ("/", *{"." + path.rpartition(".")[2] for path in files})
    named = [place for name in specialty.folders for place in sorted(code.by_name.get(name, []))]
    return [
        place
        for place in named[:MOST_CANDIDATES]
        if not files or (place.endswith(endings) and _home(place, analysis) in homes)
    ]


def _places(
    specialty: Specialty, files: list[str], named: list[str], code: _Code, analysis: Analysis
) -> list[str]:
    """The directories that are about an area; failing those, the files that show it."""
    weights = Counter(dict.fromkeys(named, 3))
    others = {name for known in SPECIALTIES.values() for name in known.folders}
    others -= set(specialty.folders)
    for folder, count in sorted(Counter(map(parent, set(files))).items()):
        is_mostly = count * 2 > max(code.folder_sizes[folder], 2)
        is_everything = folder == ROOT or (named and _is_whole_package(folder, analysis))
        if specialty.whole_package and (home := _home(folder, analysis)) != ROOT:
            weights[f"{home}/"] += count
        elif is_mostly and not is_everything and folder.rpartition("/")[2] not in others:
            weights[f"{_migrations_folder(folder)}/"] += count
    weights.update([path for path in files if path not in code.lines] if weights else files)
    most = MOST_PLACES
    if specialty.key == "database":
        most = min(max(most, len(set(named))), MOST_DATABASE_PLACES)
        if not any(map(_MODELS.search, named)):  # then only their imports show where they are
            serving = {f for u in analysis.frameworks if u.framework.area == "api" for f in u.files}
            weights.update(sorted(set(files) - serving))
    ranked = [place for place, _ in weights.most_common(MOST_CANDIDATES)]
    folders = [place for place in ranked if place.endswith("/")]
    outermost = (p for p in ranked if not any(p != f and p.startswith(f) for f in folders))
    return sorted(list(outermost)[:most])


def _is_whole_package(folder: str, analysis: Analysis) -> bool:
    return f"{folder}/" in analysis.roots or parent(folder) == "src"


def _home(path: str, analysis: Analysis) -> str:
    around = (package.directory for package in reversed(analysis.packages))
    return next((directory for directory in around if is_within(path, directory)), ROOT)


def holds(places: list[str], path: str) -> bool:
    return any(path.startswith(place) if place.endswith("/") else path == place for place in places)


def _testing(analysis: Analysis) -> Expertise:
    area, tests = Expertise("testing"), analysis.tests
    if tests.files < analysis.code_files * THIN_TESTS:
        code = counted(analysis.code_files, "source files")
        area.evidence.append(f"{code} and {counted(tests.files, 'test files')}")
        if tests.files and tests.untested:
            area.evidence.append(f"no test is named after {some(tests.untested)}")
        area.score = SPECIALTIES["testing"].weight
    return area


def _architecture(analysis: Analysis) -> Expertise:
    area = Expertise("architecture", score=1)
    if analysis.monorepo:
        directories = analysis.package_directories
        area.evidence.append(f"{len(directories)} packages in one repository ({some(directories)})")
    elif analysis.size == "large":
        area.evidence.append(f"{analysis.lines:,} lines in {analysis.files:,} files")
    return area


def _library(analysis: Analysis, sources: Sources) -> Expertise:
    area, paths = Expertise("library", score=SPECIALTIES["library"].weight), sources.listing.paths
    peers = [package for package in analysis.packages if package.ecosystem == analysis.ecosystem]
    published = [package for package in peers if package.published]
    starts = sources.has_program or any(package.executable for package in peers)
    starts = starts or any(path.endswith("src/main.rs") for path in paths)
    # Every Go module can be imported, so there it takes a licence to show that this is meant.
    offered = analysis.ecosystem != "go" or any(
        path.startswith(("LICEN", "COPYING")) for path in paths
    )
    if published and offered and not starts:
        area.evidence.append(f"{published[0].path} describes a package for others, with no program")
    return area


def _add_hot_spots(hot_spots: dict[str, int], areas: dict[str, Expertise]) -> None:
    owned: dict[str, list[str]] = {}
    for path in hot_spots:
        owners = [key for key, area in areas.items() if holds(area.places, path)]
        for key in owners or (["core"] if folder_kind(parent(path)) == "code" else []):
            owned.setdefault(key, []).append(path)
    for key, paths in owned.items():
        area = areas.setdefault(key, Expertise(key, places=paths, examples=paths[:2]))
        listed = [f"{path} ({counted(hot_spots[path], 'sessions')})" for path in paths]
        area.evidence.append(f"agents edit most in {some(listed)}")
        edits = sum(hot_spots[path] for path in paths)
        area.score += min(edits, 5) * edits / sum(hot_spots.values())


def _covered(agent: ExistingAgent, analysis: Analysis) -> list[str]:
    """An agent's name says what it is for. Failing that, what its description dwells on."""
    words = {key: list(specialty.words) for key, specialty in SPECIALTIES.items()}
    for use in analysis.frameworks:
        words.get(use.framework.area, []).append(use.framework.name)
    name = re.sub(r"[-_]", " ", agent.name)
    if named := [key for key in words if mentions(name, words[key])]:
        return named
    hits = {key: len(mentions(agent.description[:300], words[key])) for key in words}
    return [key for key, count in hits.items() if count and count == max(hits.values())]


def find_agents(root: Path, warnings: list[str]) -> list[ExistingAgent]:
    """Looks past .gitignore, since people often keep .claude/ out of git."""
    paths = sorted(
        os.path.relpath(os.path.join(folder, name), root)
        for folder, _, names in os.walk(root / AGENTS_DIR)
        for name in names
        if name.endswith(".md") and name.isprintable() and name.lower() != "readme.md"
    )
    agents = []
    for path in paths:
        try:
            agents.append(_read_agent(root, path))
        except OSError as error:
            warnings.append(f"{path}: skipped: {error.strerror}")
        except ValueError as error:
            warnings.append(f"{path}: malformed, so it was not counted: {error}")
    return agents


def _read_agent(root: Path, path: str) -> ExistingAgent:
    from openharness_daemon.teams.agent_file import parse_agent_file  # YAML is slow to import

    text = read_text(root / path)
    file = parse_agent_file(text)
    if not file.name:
        raise ValueError("it has no front matter with a `name`")
    return ExistingAgent(file.name, path, file.description, generated=stamp_of(text) is not None)
