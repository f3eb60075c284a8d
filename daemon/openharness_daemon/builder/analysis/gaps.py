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
    abridged,
    ancestors,
    counted,
    in_places,
    is_within,
    parent,
)
from openharness_daemon.builder.analysis.sources import Sources, folder_kind
from openharness_daemon.builder.knowledge import SPECIALTIES, Specialty, mentions
from openharness_daemon.builder.ownership import stamp_of
from openharness_daemon.teams.files import AGENTS_DIR, read_text

# A project with fewer test files than this for each source file lacks tests, in any language.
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
    # A library that uses bare HTTP and no web framework has no endpoints of its own.
    if {"library", "api"} <= found.keys() and not any(
        use.framework.area == "api" and use.framework.packages for use in analysis.frameworks
    ):
        api = found.pop("api")
        score = api.score * SPECIALTIES["protocol"].weight / SPECIALTIES["api"].weight
        found["protocol"] = replace(api, key="protocol", score=score)
    _add_hot_spots(analysis.hot_spots, found)
    for agent in analysis.agents:
        if agent.generated:
            continue
        for key in _covered(agent, analysis):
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
        for folder in {at for leaf in self.folder_sizes for at in ancestors(leaf)}:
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
    """What the project's files and frameworks show of one specialty."""
    area = Expertise(specialty.key)
    files = _add_signs(area, specialty, code)
    has_signs = bool(files)
    for use in analysis.frameworks:
        if use.framework.area == specialty.key and (use.files or not use.framework.marker):
            used = f", used in {counted(len(use.files), 'files')}" if use.files else ""
            area.evidence.append(f"{use.framework.name} ({use.source}{used})")
            files += use.files
    named = _named_places(specialty, files, code, analysis) + area.migrations
    area.places = _places(specialty, files, named, code, analysis)
    inside = [path for path in dict.fromkeys(files) if in_places(area.places, path)]
    inside.sort(key=lambda path: (not in_places(named, path), -code.lines.get(path, 0)))
    area.examples += [path for path in inside if not in_places(area.migrations, path)][:2]
    _add_score(area, specialty, files, code)
    if specialty.whole_package and not has_signs and analysis.code_files > SMALL_PROJECT_FILES:
        area.score /= 2  # An adapter for a front-end framework is no front end.
    return area


def _add_signs(area: Expertise, specialty: Specialty, code: _Code) -> list[str]:
    """Adds the evidence of the files whose paths show the specialty, and returns those files."""
    files = []
    for label, pattern in specialty.signs.items():
        if not (matches := code.matching(pattern)):
            continue
        folders = list(dict.fromkeys(map(parent, matches)))
        where = abridged(matches if len(matches) < 3 or ROOT in folders else folders)
        if len(folders) > 3 and (common := os.path.commonpath(folders)):
            where = f"under {common}"
        area.evidence.append(f"{counted(len(matches), label)} ({where})")
        files += matches
        if label == "migrations":
            migrations = (f"{_migrations_folder(folder)}/" for folder in folders)
            area.migrations = list(dict.fromkeys(migrations))[:MOST_DATABASE_PLACES]
            area.examples.append(matches[-1])
    return files


def _add_score(area: Expertise, specialty: Specialty, files: list[str], code: _Code) -> None:
    """The score grows with the area's share of the code, from 0.5 to 1.5 times its weight."""
    places = tuple(area.places) if files else ()
    lines = sum(count for path, count in code.lines.items() if path.startswith(places))
    share_of_files = len(set(files)) / max(len(code.lines), 1)
    share_of_lines = lines / max(code.total_lines, 1)
    area.share = max(share_of_files, share_of_lines)
    bonus = min(1.0, 2 * math.sqrt(max(share_of_files, share_of_lines / 2)))
    area.score = specialty.weight * (0.5 + bonus)


def _migrations_folder(folder: str) -> str:
    """Some tools give each migration a folder of its own."""
    return parent(folder) if folder.rpartition("/")[2][:1].isdigit() else folder


def _named_places(
    specialty: Specialty, files: list[str], code: _Code, analysis: Analysis
) -> list[str]:
    """The places whose names belong to the specialty, in the packages that show it.

    A `store` in the front end is not the back end's database.
    """
    packages = {_package_of(path, analysis) for path in files[:MOST_CANDIDATES]}
    endings = ("/", *{"." + path.rpartition(".")[2] for path in files})
    named = [place for name in specialty.folders for place in sorted(code.by_name.get(name, []))]
    return [
        place
        for place in named[:MOST_CANDIDATES]
        if not files or (place.endswith(endings) and _package_of(place, analysis) in packages)
    ]


def _places(
    specialty: Specialty, files: list[str], named: list[str], code: _Code, analysis: Analysis
) -> list[str]:
    """The directories that are about an area or, if there are none, the files that show it."""
    weights = Counter(dict.fromkeys(named, 3))
    others = {name for known in SPECIALTIES.values() for name in known.folders}
    others -= set(specialty.folders)
    for folder, count in sorted(Counter(map(parent, set(files))).items()):
        is_mostly = count * 2 > max(code.folder_sizes[folder], 2)
        is_everything = folder == ROOT or (named and _is_whole_package(folder, analysis))
        if specialty.whole_package and (package := _package_of(folder, analysis)) != ROOT:
            weights[f"{package}/"] += count
        elif is_mostly and not is_everything and folder.rpartition("/")[2] not in others:
            weights[f"{_migrations_folder(folder)}/"] += count
    weights.update([path for path in files if path not in code.lines] if weights else files)
    most = MOST_PLACES
    if specialty.key == "database":
        most = min(max(most, len(set(named))), MOST_DATABASE_PLACES)
        # If no place is named for the models, only their imports show where they are.
        if not any(map(_MODELS.search, named)):
            serving = {f for u in analysis.frameworks if u.framework.area == "api" for f in u.files}
            weights.update(sorted(set(files) - serving))
    ranked = [place for place, _ in weights.most_common(MOST_CANDIDATES)]
    folders = [place for place in ranked if place.endswith("/")]
    outermost = (p for p in ranked if not any(p != f and p.startswith(f) for f in folders))
    return sorted(list(outermost)[:most])


def _is_whole_package(folder: str, analysis: Analysis) -> bool:
    return f"{folder}/" in analysis.roots or parent(folder) == "src"


def _package_of(path: str, analysis: Analysis) -> str:
    around = (package.directory for package in reversed(analysis.packages))
    return next((directory for directory in around if is_within(path, directory)), ROOT)


def _testing(analysis: Analysis) -> Expertise:
    area, tests = Expertise("testing"), analysis.tests
    if tests.files < analysis.code_files * THIN_TESTS:
        code = counted(analysis.code_files, "source files")
        area.evidence.append(f"{code} and {counted(tests.files, 'test files')}")
        if tests.files and tests.untested:
            area.evidence.append(f"no test is named after {abridged(tests.untested)}")
        area.score = SPECIALTIES["testing"].weight
    return area


def _architecture(analysis: Analysis) -> Expertise:
    area = Expertise("architecture", score=1)
    if analysis.monorepo:
        directories = analysis.package_directories
        area.evidence.append(
            f"{len(directories)} packages in one repository ({abridged(directories)})"
        )
    elif analysis.size == "large":
        area.evidence.append(f"{analysis.lines:,} lines in {analysis.files:,} files")
    return area


def _library(analysis: Analysis, sources: Sources) -> Expertise:
    area, paths = Expertise("library", score=SPECIALTIES["library"].weight), sources.listing.paths
    peers = [package for package in analysis.packages if package.ecosystem == analysis.ecosystem]
    published = [package for package in peers if package.published]
    has_program = (
        sources.has_program
        or any(package.executable for package in peers)
        or any(path.endswith("src/main.rs") for path in paths)
    )
    # Every Go module can be imported, so there it takes a licence to show that this is meant.
    has_licence = any(path.startswith(("LICEN", "COPYING")) for path in paths)
    if published and not has_program and (has_licence or analysis.ecosystem != "go"):
        area.evidence.append(f"{published[0].path} describes a package for others, with no program")
    return area


def _add_hot_spots(hot_spots: dict[str, int], areas: dict[str, Expertise]) -> None:
    """Raises the score of each area that holds files which agents often edited."""
    owned: dict[str, list[str]] = {}
    for path in hot_spots:
        owners = [key for key, area in areas.items() if in_places(area.places, path)]
        for key in owners or (["core"] if folder_kind(parent(path)) == "code" else []):
            owned.setdefault(key, []).append(path)
    for key, paths in owned.items():
        area = areas.setdefault(key, Expertise(key, places=paths, examples=paths[:2]))
        listed = [f"{path} ({counted(hot_spots[path], 'sessions')})" for path in paths]
        area.evidence.append(f"agents edit most in {abridged(listed)}")
        edits = sum(hot_spots[path] for path in paths)
        area.score += min(edits, 5) * edits / sum(hot_spots.values())


def _covered(agent: ExistingAgent, analysis: Analysis) -> list[str]:
    """The specialties that an agent's name mentions or, if none, its description mentions most."""
    words = {key: list(specialty.words) for key, specialty in SPECIALTIES.items()}
    for use in analysis.frameworks:
        words.get(use.framework.area, []).append(use.framework.name)
    name = re.sub(r"[-_]", " ", agent.name)
    if named := [key for key in words if mentions(name, words[key])]:
        return named
    hits = {key: len(mentions(agent.description[:300], words[key])) for key in words}
    return [key for key, count in hits.items() if count and count == max(hits.values())]


def find_agents(root: Path, warnings: list[str]) -> list[ExistingAgent]:
    """Ignored files count here, since people often keep .claude/ out of git."""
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
    from openharness_daemon.teams.agent_file import parse_agent_file  # YAML is slow to import.

    text = read_text(root / path)
    file = parse_agent_file(text)
    if not file.name:
        raise ValueError("it has no front matter with a `name`")
    return ExistingAgent(file.name, path, file.description, generated=stamp_of(text) is not None)
