"""Puts an analysis together. It runs in a worker process."""

import re
from collections import Counter
from pathlib import Path

from openharness_daemon.builder.analysis.commands import find_toolchains
from openharness_daemon.builder.analysis.conventions import find_conventions, read_instructions
from openharness_daemon.builder.analysis.frameworks import find_frameworks
from openharness_daemon.builder.analysis.gaps import find_agents, find_areas
from openharness_daemon.builder.analysis.layout import (
    find_roots,
    find_structure,
    find_tests,
    first_sentence,
    generated_places,
)
from openharness_daemon.builder.analysis.listing import Listing
from openharness_daemon.builder.analysis.model import (
    ROOT,
    Analysis,
    Package,
    SourceFile,
    ancestors,
    parent,
)
from openharness_daemon.builder.analysis.packages import read_packages
from openharness_daemon.builder.analysis.sources import Sources
from openharness_daemon.builder.knowledge import LANGUAGES

MOST_HOT_SPOTS = 8
MOST_WARNINGS = 50


def analyze(root: Path, edit_counts: dict[str, int], path: str | None = None) -> Analysis:
    """`edit_counts` says how many agent sessions edited each file. `path` is the user's PATH."""
    listing = Listing(root)
    sources = Sources(listing)
    files, packages = sources.files, read_packages(listing)
    instructions = read_instructions(listing)
    languages = _rank_languages(files)
    structure = find_structure(sources, packages)
    name, description = _name_and_description(root, packages, next(iter(languages), ""))
    edited = Counter(
        {file.path: edit_counts[file.path] for file in files if file.path in edit_counts}
    )
    analysis = Analysis(
        name=name,
        description=description,
        in_git=listing.in_git,
        languages=languages,
        files=len(files),
        code_files=sum(f.kind == "code" and not LANGUAGES[f.language].supporting for f in files),
        structure=structure,
        roots=find_roots(sources, packages),
        folders=sorted({at for leaf in set(map(parent, listing.paths)) for at in ancestors(leaf)}),
        packages=packages,
        frameworks=find_frameworks(name, packages, sources),
        tests=find_tests(sources, structure),
        conventions=find_conventions(listing, packages, instructions),
        agents=find_agents(root, listing.warnings),
        generated=generated_places(sources),
        hot_spots=dict(edited.most_common(MOST_HOT_SPOTS)),
    )
    analysis.toolchains = find_toolchains(analysis, sources, instructions, path)
    analysis.areas = find_areas(analysis, sources)
    analysis.warnings = _warnings(listing, analysis)
    return analysis


def _rank_languages(files: list[SourceFile]) -> dict[str, int]:
    """The lines in each language. The language with most of the product's code comes first."""
    total, code = Counter[str](), Counter[str]()
    for file in files:
        total[file.language] += file.lines
        if file.kind == "code":
            code[file.language] += file.lines

    def rank(name: str) -> tuple[bool, bool, int, int]:
        return not code[name], LANGUAGES[name].supporting, -code[name], -total[name]

    return {name: total[name] for name in sorted(total, key=rank)}


def _name_and_description(root: Path, packages: list[Package], language: str) -> tuple[str, str]:
    ecosystem = LANGUAGES[language].ecosystem if language else ""
    top = [p for p in packages if p.directory == ROOT and p.ecosystem == ecosystem]
    name = next((package.name for package in top if package.name), root.name)
    if ecosystem == "go":
        name = re.sub(r"/v\d+$", "", name).rpartition("/")[2]
    return name, first_sentence(next((p.description for p in top if p.description), ""))


def _warnings(listing: Listing, analysis: Analysis) -> list[str]:
    warnings = list(dict.fromkeys(listing.warnings))
    if len(warnings) > MOST_WARNINGS:
        warnings[MOST_WARNINGS:] = [f"and {len(warnings) - MOST_WARNINGS:,} more files"]
    if not analysis.files:
        warnings.append(f"{listing.root}: it has no source files, so a plan rests on your answers")
    if not listing.in_git:
        warnings.append(
            f"{listing.root}: not a git repository, so a job has no worktrees and no undo"
        )
    return warnings
