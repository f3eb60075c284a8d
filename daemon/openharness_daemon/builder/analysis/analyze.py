"""Puts an analysis together. It runs in a worker process."""

import re
from collections import Counter
from pathlib import Path

from openharness_daemon.builder.analysis.commands import find_toolchains
from openharness_daemon.builder.analysis.conventions import find_conventions, read_instructions
from openharness_daemon.builder.analysis.existing_agents import find_agents
from openharness_daemon.builder.analysis.frameworks import find_frameworks
from openharness_daemon.builder.analysis.gaps import find_areas
from openharness_daemon.builder.analysis.layout import (
    find_roots,
    find_structure,
    find_tests,
    first_sentence,
    generated_places,
)
from openharness_daemon.builder.analysis.listing import Tree
from openharness_daemon.builder.analysis.model import ROOT, Analysis, Package, SourceFile
from openharness_daemon.builder.analysis.packages import read_packages
from openharness_daemon.builder.analysis.sources import Sources
from openharness_daemon.builder.knowledge import LANGUAGES

MOST_HOT_SPOTS = 8
MOST_WARNINGS = 50


def analyze(root: Path, edit_counts: dict[str, int]) -> Analysis:
    """`edit_counts` says how many agent sessions edited each file."""
    tree = Tree(root)
    sources = Sources(tree)
    files, packages, instructions = sources.files, read_packages(tree), read_instructions(tree)
    languages = _rank_languages(files)
    language = next(iter(languages), "")
    structure = find_structure(tree, files, packages)
    name, description = _identity(root, packages, language)
    frameworks = find_frameworks(name, tree, packages, sources)
    edited = Counter(
        {file.path: edit_counts[file.path] for file in files if file.path in edit_counts}
    )
    analysis = Analysis(
        name=name,
        description=description,
        in_git=tree.in_git,
        languages=languages,
        files=len(files),
        code_files=sum(f.kind == "code" and not LANGUAGES[f.language].supporting for f in files),
        structure=structure,
        roots=find_roots(files, packages),
        packages=packages,
        frameworks=frameworks,
        toolchains=find_toolchains(tree, files, packages, frameworks, language, instructions),
        tests=find_tests(sources, structure),
        conventions=find_conventions(tree, packages, instructions),
        agents=find_agents(root, tree.warnings),
        generated=generated_places(sources),
        hot_spots=dict(edited.most_common(MOST_HOT_SPOTS)),
    )
    analysis.areas = find_areas(analysis, tree.paths, sources)
    analysis.warnings = _warnings(tree, analysis)
    return analysis


def _rank_languages(files: list[SourceFile]) -> dict[str, int]:
    total, product = Counter[str](), Counter[str]()
    for file in files:
        total[file.language] += file.lines
        product[file.language] += file.lines * (file.kind == "code")
    ranked = sorted(
        total,
        key=lambda name: (
            not product[name],
            LANGUAGES[name].supporting,
            -product[name],
            -total[name],
        ),
    )
    return {name: total[name] for name in ranked}


def _identity(root: Path, packages: list[Package], language: str) -> tuple[str, str]:
    ecosystem = LANGUAGES[language].ecosystem if language else ""
    top = [p for p in packages if p.directory == ROOT and p.ecosystem == ecosystem]
    name = next((package.name for package in top if package.name), root.name)
    if ecosystem == "go":
        name = re.sub(r"/v\d+$", "", name).rpartition("/")[2]
    return name, first_sentence(next((p.description for p in top if p.description), ""))


def _warnings(tree: Tree, analysis: Analysis) -> list[str]:
    warnings = list(dict.fromkeys(tree.warnings))
    if len(warnings) > MOST_WARNINGS:
        warnings[MOST_WARNINGS:] = [f"and {len(warnings) - MOST_WARNINGS:,} more files"]
    if not analysis.files:
        warnings.append(f"{tree.root}: it has no source files, so a plan rests on your answers")
    if not tree.in_git:
        warnings.append(f"{tree.root}: not a git repository, so a job has no worktrees and no undo")
    return warnings
