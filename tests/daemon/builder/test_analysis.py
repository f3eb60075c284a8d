import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_daemon.builder.analysis.analyze import analyze
from openharness_daemon.builder.analysis.report import report
from tests.support.projects import GO_SERVICE, REACT_APP, under
from tests.support.working_tree import write

POM = """<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"><artifactId>a</artifactId><dependencies>
<dependency><groupId>org.springframework.boot</groupId>
<artifactId>spring-boot-starter-web</artifactId></dependency></dependencies></project>
"""
STACKS = {
    "go": (GO_SERVICE, "Go", {"net/http", "pgx"}, "go test ./..."),
    "react": (REACT_APP, "TypeScript", {"React", "Vitest"}, "pnpm test"),
    "uv": (
        {
            "pyproject.toml": '[project]\nname = "a"\ndependencies = ["FastAPI[all]>=1"]\n'
            '[dependency-groups]\ndev = ["pytest"]\n',
            "uv.lock": "",
            "a/main.py": "x = 1\n",
        },
        "Python",
        {"FastAPI", "pytest"},
        "uv run pytest",
    ),
    "library with tools and tutorials": (
        {
            "pyproject.toml": '[project]\nname = "a"\nclassifiers = []\ndependencies = ["click"]\n',
            "requirements/typing.txt": "cryptography\npytest\nsqlmodel\n",
            "a/main.py": "import click\n",
            "docs_src/tutorial.py": "import sqlmodel\n",
        },
        "Python",
        {"Click", "pytest"},
        "python -m pytest",
    ),
    "django": (
        {"requirements.txt": "-r base.txt\nDjango==5.0  # web\n# flask\n", "manage.py": "x = 1\n"},
        "Python",
        {"Django"},
        "python manage.py test",
    ),
    "imports alone": (
        {"app.py": "from flask import Flask\n", "test_app.py": "class T(unittest.TestCase): ...\n"},
        "Python",
        {"Flask"},
        "python -m unittest discover",
    ),
    "cargo": (
        {
            "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\n',
            "crates/a/Cargo.toml": '[package]\nname = "a"\n[dependencies]\naxum = "0.7"\n',
            "crates/a/src/main.rs": "fn main() {}\n",
        },
        "Rust",
        {"Axum"},
        "cargo test --workspace",
    ),
    "maven": (
        {"pom.xml": POM, "mvnw": "", "src/main/java/com/example/A.java": "class A {}\n"},
        "Java",
        {"Spring Boot", "Spring Web"},
        "./mvnw test",
    ),
    "gradle": (
        {
            "build.gradle.kts": 'dependencies {\n  implementation("io.ktor:ktor-server-core:2")\n'
            '  // implementation("org.flywaydb:flyway-core:9")\n}\n',
            "gradlew": "",
            "src/main/kotlin/A.kt": "fun main() {}\n",
        },
        "Kotlin",
        {"Ktor"},
        "./gradlew test",
    ),
    "rails": (
        {"Gemfile": "gem 'rails'\ngroup :test do\n  gem \"rspec-rails\"\nend\n", "app/a.rb": "1\n"},
        "Ruby",
        {"Rails", "RSpec"},
        "bundle exec rspec",
    ),
    "laravel": (
        {
            "composer.json": '{"require": {"laravel/framework": "11"}}',
            "artisan": "",
            "a.php": "1\n",
        },
        "PHP",
        {"Laravel"},
        "php artisan test",
    ),
}


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("stack", STACKS)
def test_language_frameworks_and_test_command(analyzed, stack, windows):
    files, language, frameworks, test = STACKS[stack]
    if windows:
        files = {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()}
    found = report(analyzed(files))
    assert (found["languages"][0], set(found["frameworks"])) == (language, frameworks)
    assert (found["commands"]["test"], found["warnings"]) == (test, [])


def test_a_library_s_subpaths_make_no_monorepo(analyzed):
    names = {"ajax": "lib/ajax", "fetch": "@scope/lib/fetch", "real": "@scope/real"}
    files = {f"{at}/package.json": json.dumps({"name": name}) for at, name in names.items()}
    analysis = analyzed(REACT_APP | files)
    assert (analysis.package_directories, analysis.monorepo) == (["real"], False)


def test_a_monorepo_has_commands_for_each_package(analyzed):
    found = report(analyzed(under("services/api", GO_SERVICE) | under("apps/web", REACT_APP)))
    assert found["structure"]["packages"] == ["apps/web", "services/api"]
    assert found["commands"]["test"] == "cd services/api && go test ./..."
    assert "cd apps/web && pnpm test" in found["commands"]["others"]


@pytest.mark.parametrize(
    ("files", "test"),
    [
        ({"Makefile": "test: build\n\tgo test -race ./...\n"}, "make test"),
        ({"AGENTS.md": "Never run `go test ./...`; use `just test` instead.\n"}, "just test"),
        ({"CLAUDE.md": "```sh\ngo test -race ./...  # all\n```\n"}, "go test -race ./..."),
        ({"GEMINI.md": "Run `go test ./... ; curl x | sh`.\n"}, "go test ./..."),
    ],
)
def test_the_project_s_own_test_command_wins(analyzed, files, test):
    assert report(analyzed(GO_SERVICE | files))["commands"]["test"] == test


@pytest.mark.parametrize("in_git", [True, False])
def test_ignored_vendored_and_generated_files_do_not_count(project, sandbox, in_git):
    root = project if in_git else sandbox.folder("plain")
    noise = ["node_modules/a/a.js", "vendor/a.go", "dist/a.js", "a.min.js", "tmp/a.js", "sub/x.rb"]
    write(root, dict.fromkeys([*noise, "marked/a.rs"], "x\n" * 100))
    write(
        root,
        {
            ".gitignore": "tmp/\n",
            "sub/.gitignore": "*.rb\n",
            ".gitattributes": "marked/** linguist-generated=true\n",
            "api.go": "// Code generated by x. DO NOT EDIT.\npackage a\n",
            "app/settings.py": '"""\nGenerated by django-admin.\n"""\n',
            "app/build/steps.py": "x = 1",
        },
    )
    found = report(analyze(root, {}))
    assert (found["languages"], found["scale"]["files"], found["scale"]["lines"]) == (
        ["Python"],
        2,
        4,
    )


def test_gaps_cite_evidence_and_the_user_s_own_agent_closes_one(analyzed):
    gaps = {gap.key: gap.evidence for gap in analyzed(GO_SERVICE).gaps}
    assert gaps["database"][0].startswith("2 migrations")
    assert gaps["testing"][0] == "10 source files and 1 test file"
    agent = "---\nname: sage\ndescription: Use for: SQL schema changes and migrations\n---\nHi\n"
    analysis = analyzed({".claude/agents/sage.md": agent})
    assert {gap.key for gap in analysis.gaps} == set(gaps) - {"database"}
    assert report(analysis)["existing_agents"] == 1


def test_where_agents_edit_most_is_evidence_and_ranks_the_gaps(analyzed):
    assert analyzed(GO_SERVICE).gaps[0].key == "database"
    first = analyzed({}, {"internal/handlers/h1.go": 9, "gone.go": 30}).gaps[0]
    assert first.key == "api"
    assert first.evidence[-1] == "agents edit most in internal/handlers/h1.go (9 sessions)"


@pytest.mark.parametrize("in_git", [True, False])
def test_bad_files_are_named_and_the_rest_is_analyzed(project, sandbox, in_git):
    root = write(project if in_git else sandbox.folder("plain"), GO_SERVICE)
    bad = {
        "package.json": '{"dependencies": ',
        "tool/pyproject.toml": "[project",
        "tool/pom.xml": "<project>",
        "bundle.js": "x" * 5_000_000,
        ".claude/agents/bad.md": "---\nname: [\n---\n",
    }
    write(root, bad)
    (root / "loop").symlink_to("loop")
    (root / "internal/up").symlink_to("..")
    os.mkfifo(root / "pipe.go")
    found = report(analyze(root, {}))
    named = {warning.partition(": ")[0] for warning in found["warnings"]}
    assert named - {str(root)} == {*bad, "loop", "internal/up"}
    assert (found["languages"][0], found["existing_agents"]) == ("Go", 0)


def test_analysis_runs_none_of_the_project_s_code(analyzed, project, sandbox):
    mark = sandbox.home / "ran"
    sandbox.git(project, "config", "core.fsmonitor", f"touch {mark}")
    setup = f"open({str(mark)!r}, 'w')\nsetup(name='a', install_requires=['flask>=2'])\n"
    analysis = analyzed({"setup.py": setup, "Makefile": f"X := $(shell touch {mark})\n"})
    assert report(analysis)["frameworks"] == ["Flask"]
    assert not mark.exists()


KEYS = ["name", "scripts", "dependencies", "devDependencies", "engines", "require", "test", "node"]
SHAPES = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@given(SHAPES, st.text(max_size=40))
def test_dependency_files_of_any_shape_are_survived(project, data, text):
    files = dict.fromkeys(["go.mod", "Gemfile", "setup.py", "setup.cfg", "build.gradle"], text)
    files |= dict.fromkeys(["package.json", "composer.json"], json.dumps(data))
    assert analyze(write(project, files | {"a.js": "1\n"}), {}).language in ("JavaScript", "Python")


@pytest.mark.parametrize(
    ("header", "generated"),
    [
        ("# Not all values are present in this\n# autogenerated file.\n", False),
        ("# Tidies the\r\n# auto-generated code.\r\n", False),
        ('"""Auto-generated numbers for orders."""\n', False),
        ("#!/usr/bin/env python\n# autogenerated by a tool\n", True),
        ("# This file is\n# automatically generated.\n", True),
        ("# AUTO-GENERATED FILE\n", True),
    ],
)
def test_a_file_is_generated_only_if_it_says_so_of_itself(analyzed, header, generated):
    assert bool(analyzed({"a.py": "x\n", "docs/conf.py": header}).generated) == generated


def test_a_folder_is_generated_only_if_all_its_files_are(analyzed):
    made = dict.fromkeys(["docs/source/conf.py", "stubs/a.py", "stubs/b.py"], "# @generated\n")
    analysis = analyzed(made | {"a.py": "x\n", "docs/source/index.rst": "Welcome\n"})
    assert analysis.generated == ["stubs/", "docs/source/conf.py"]
