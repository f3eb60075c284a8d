"""The checks, setup and allowed commands that the Builder writes, and when it asks instead."""

import json
import random
import shutil
from itertools import combinations

import pytest

from openharness_daemon.builder.analysis.analyze import analyze
from openharness_daemon.builder.planning.plan import make_plan
from openharness_daemon.runner.planning.overlap import same_file
from tests.support.projects import GO_SERVICE, put_on_path, teammates
from tests.support.working_tree import write

PYTEST = {"a/a.py": "x\n", "tests/test_a.py": "import pytest\n"}
CASE = "from unittest import TestCase\n\nclass T(TestCase):\n    def test_a(self): pass\n"
VENV = dict.fromkeys([".venv/pyvenv.cfg", ".venv/bin/python", ".venv/bin/pytest"], "")
UV = {"uv.lock": "", "pyproject.toml": '[project]\nname = "a"\n'} | PYTEST
EXTRA = '[project]\nname = "a"\n[project.optional-dependencies]\ncheck = ["pytest"]\n'
NODE = {"a.js": "1\n", "node_modules/a/a.js": ""}
MEMBER = {"packages/a/package.json": '{"name": "a", "scripts": {"test": "node --test"}}'}
BUILT = {
    "packages/b/package.json": '{"name": "b", "main": "dist/b.js", "scripts": {"build": "tsc"}}',
    "packages/c/package.json": '{"name": "c", "dependencies": {"b": "workspace:*"}}',
}
NPM = "npm install --no-save --prefer-offline --no-audit"
PNPM = "pnpm install --no-frozen-lockfile --prefer-offline --config.confirmModulesPurge=false"
BLOG = {
    "requirements.txt": "Flask\nFlask-SQLAlchemy\nFlask-Migrate\nalembic\n",
    "tests.py": CASE,
    "app/models.py": "import flask_sqlalchemy\n",
    "app/api/users.py": "import flask\n",
    "app/email.py": "x\n",
    "migrations/env.py": "import alembic\n",
    **{f"migrations/versions/{n}a_step.py": "import alembic\n" for n in range(9)},
}


def package(**fields):
    return {"package.json": json.dumps({"name": "top", **fields})} | NODE


@pytest.fixture
def plan(analyzed, project, sandbox, monkeypatch):
    put_on_path(sandbox, "uv", "poetry", "npm", "pnpm", "go", "cargo", "make", "docker")
    monkeypatch.setenv("PATH", sandbox.env["PATH"])

    def make(files, **answers):
        for program in write(project, files).glob(".venv/bin/*"):
            program.chmod(0o755)
        return make_plan(project, analyzed({}), answers, sandbox.env)

    return make


def question(draft):
    return next((q for q in draft.questions if q["key"] == "test-command"), None)


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (PYTEST | VENV, None, ".venv/bin/python -m pytest"),
        (PYTEST | VENV | {"Makefile": "test:\n"}, None, ". .venv/bin/activate && make test"),
        (UV, "uv sync --inexact", "uv run pytest"),
        (UV | {"AGENTS.md": "`pytest -q`"}, "uv sync --inexact", "uv run pytest -q"),
        (
            UV | {"pyproject.toml": EXTRA},
            "uv sync --inexact --extra check",
            "uv run --extra check pytest",
        ),
        (
            PYTEST | {"poetry.lock": ""},
            "poetry install || (poetry lock && poetry install)",
            "poetry run pytest",
        ),
        (package(scripts={"test": "node --test"}), NPM, "npm test"),
        (
            package(scripts={"test": "x"}) | {"package-lock.json": ""},
            NPM,
            "npm test",
        ),
        (
            package(workspaces=["packages/*"])
            | MEMBER
            | {"package-lock.json": "", ".gitignore": "*-lock.json"},
            NPM,
            "npm test --workspaces --if-present",
        ),
        (
            package() | MEMBER | {"pnpm-workspace.yaml": "", "pnpm-lock.yaml": ""},
            PNPM,
            "pnpm -r test",
        ),
        (
            package() | MEMBER | BUILT | {"pnpm-workspace.yaml": ""},
            PNPM,
            "pnpm -r --if-present build && pnpm -r test",
        ),
        (
            UV | {"pyproject.toml": '[dependency-groups]\nqa = ["pytest"]\n'},
            "uv sync --inexact --group qa",
            "uv run --group qa pytest",
        ),
        (GO_SERVICE, None, "go test ./..."),
        ({"Cargo.toml": '[package]\nname = "a"\n', "src/lib.rs": "\n"}, None, "cargo test"),
    ],
)
def test_each_ecosystem_gets_its_commands_without_a_question(plan, files, setup, check):
    draft = plan(files)
    assert (draft.manifest.get("setup"), draft.manifest["checks"]) == (setup, [check])
    assert question(draft) is None
    assert check in teammates(draft.manifest)["test-engineer"]["allow"]


@pytest.mark.parametrize(
    "paths",
    [
        "tests.py",
        "tests/test_a.py",
        "a_test.py",
        "src/a/__init__.py src/a/test_a.py",
        "tests/__init__.py tests/test_a.py",
    ],
)
def test_unittest_files_are_run_by_unittest(plan, project, sandbox, paths):
    *packages, case = paths.split()
    draft = plan({"app.py": "x\n", "tox.ini": "", case: CASE} | dict.fromkeys(packages, ""))
    [check] = draft.manifest["checks"]
    assert "Ran 1 test" in sandbox.run("sh", "-c", check, cwd=project).stderr


@pytest.mark.parametrize(
    ("files", "reason", "default"),
    [
        ({"a.py": "x\n"}, "name none", ""),
        ({"mix.exs": "", "lib/a.ex": "x\n"}, "mix is not installed", ""),
        (PYTEST | {".venv/pyvenv.cfg": "", ".venv/bin/python": ""}, "pytest is not installed", ""),
        (package(scripts={"test": "jest --watch"}), "never end", "npm test"),
        (
            UV | {"AGENTS.md": "`docker compose exec a pytest`"},
            "container",
            "docker compose exec a pytest",
        ),
    ],
)
def test_it_asks_when_it_is_not_sure(plan, files, reason, default):
    draft = plan(files)
    assert reason in question(draft)["reason"] and question(draft)["default"] == default
    assert draft.manifest.get("checks") == ([default] if default else None)
    assert plan({}, **{"test-command": "./check"}).manifest["checks"] == ["./check"]
    assert plan({}, **{"test-command": "None"}).manifest["checks"] == []


def test_a_team_that_changes_no_code_has_no_checks(plan):
    assert "checks" not in plan(GO_SERVICE, work="review").manifest


def test_only_those_who_edit_may_format(plan):
    draft = plan(UV | {"ruff.toml": ""}, work="fix")
    team = teammates(draft.manifest)
    assert team["test-engineer"]["allow"] == [
        "uv run pytest",
        "uv run ruff check .",
        "uv run ruff format",
    ]
    assert "uv run ruff format" not in team["researcher"]["allow"]


def test_a_flask_application_with_migrations(plan, analyzed):
    draft = plan(BLOG, goal="Add a database table and its API")
    team = teammates(draft.manifest)
    assert analyzed({}).areas["database"].evidence[0] == "9 migrations (migrations/versions)"
    assert draft.manifest["checks"] == ["python -m unittest discover"]
    assert "flask db migrate" in team["db-engineer"]["allow"]
    assert "app/models.py" in team["db-engineer"]["writes"]
    assert not any("isolation" in mate for mate in team.values())
    assert ("one implementer at a time", "two of them own app/models.py") in draft.reasons


def test_parallel_teammates_never_own_the_same_file(project, sandbox):
    chance, pairs = random.Random(7), 0
    folders = ["", "app/", "app/api/", "app/db/", "app/api/models/", "migrations/", "cli/", "a/b/"]
    imports = ["flask", "sqlalchemy", "click", "os"]
    for number in range(60):
        files = {
            chance.choice(folders)
            + chance.choice(["a.py", "b.py", "models.py"]): f"import {chance.choice(imports)}\n"
            for _ in range(7)
        }
        root = write(sandbox.folder(str(number)), files)
        sandbox.git(root, "init", "-q")
        answers = {"goal": "Add a database table, its API and a subcommand"}
        team = teammates(make_plan(root, analyze(root, {}), answers, sandbox.env).manifest)
        owned = [mate.get("writes") for mate in team.values() if "isolation" in mate]
        for mine, theirs in combinations(filter(None, owned), 2):
            pairs += 1
            assert not same_file(mine, theirs, root), files
    assert pairs >= 10


DOCUMENTED_UV = {"AGENTS.md": "`uv run pytest`, `uv run ruff check a`", "ruff.toml": ""}
MAKE_UV = {"Makefile": "test:\n\t@A=1 uv run pytest\n\nlint: a\n\tuv run ruff check a\n"}


@pytest.mark.parametrize("own", [{}, DOCUMENTED_UV, MAKE_UV, {"justfile": "test:\n"}])
def test_a_working_environment_stands_in_for_a_missing_manager(plan, sandbox, own):
    for program in ("uv", "just"):
        (sandbox.home / "bin" / program).unlink()
    draft = plan(UV | VENV | own | {".venv/bin/ruff": "", "ruff.toml": ""})
    assert draft.manifest["checks"] == [".venv/bin/python -m pytest"]
    assert ".venv/bin/ruff check ." in teammates(draft.manifest)["reviewer"]["allow"]
    assert "uv " not in json.dumps([draft.manifest, draft.agent_files])
    assert not own or "which is not installed" in question(draft)["reason"]


@pytest.mark.parametrize(
    ("program", "files"),
    [
        ("uv", UV),
        ("poetry", PYTEST | {"poetry.lock": ""}),
        ("pdm", PYTEST | {"pdm.lock": ""}),
        ("pnpm", package(scripts={"test": "x"}) | {"pnpm-lock.yaml": ""}),
        ("composer", {"composer.json": '{"scripts": {"test": "x"}}', "composer.lock": ""}),
    ],
)
def test_no_setup_needs_a_missing_program(plan, sandbox, monkeypatch, program, files):
    (sandbox.home / "bin" / program).unlink(missing_ok=True)
    (sandbox.home / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(sandbox.home / "bin"))
    draft = plan(files)
    assert not {"setup", "checks"} & draft.manifest.keys()
    assert any(f"{program} is not installed" in warning for warning in draft.warnings)


def test_no_teammate_is_told_of_a_linter_that_is_missing(plan, sandbox, monkeypatch):
    (sandbox.home / "bin/uv").unlink()
    monkeypatch.setenv("PATH", f"{sandbox.home}/bin:/usr/bin:/bin")
    draft = plan(UV | VENV | MAKE_UV | {".flake8": ""})
    assert teammates(draft.manifest)["test-engineer"]["allow"] == draft.manifest["checks"]
    assert "Lint:" not in json.dumps(draft.agent_files)


def test_pytest_runs_unittest_files_where_tox_has_it_do_so(plan):
    files = {"a.py": "x\n", "test_a.py": CASE, "tox.ini": "[testenv]\ncommands = py.test\n"}
    assert plan(files | VENV).manifest["checks"] == [".venv/bin/python -m pytest"]


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"pyproject.toml": EXTRA}, "-e '.[check]' pytest"),
        ({"pyproject.toml": '[dependency-groups]\ndev = ["pytest"]\n'}, "--group dev pytest"),
        (
            dict.fromkeys(["setup.py", "requirements/tests.txt", "requirements/docs.txt"], ""),
            "-e . -r requirements/tests.txt pytest",
        ),
    ],
)
def test_pip_is_given_what_the_tests_need(plan, files, arguments):
    setup = plan(PYTEST | VENV | files | {".venv/bin/pip": ""}).manifest["setup"]
    assert setup.endswith(f" && .venv/bin/python -m pip install -q {arguments}")


def test_a_c_developer_may_add_a_source_file_to_the_build(plan, sandbox, monkeypatch):
    (sandbox.home / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(sandbox.home / "bin"))
    makefile = "test:\n\t./run\nlint:\n\tclang-tidy a.h\n"
    developer = teammates(plan({"a.h": "x\n", "Makefile": makefile}).manifest)["c-developer"]
    assert (developer["writes"], developer["allow"]) == (["*.c", "*.h", "Makefile"], ["make test"])
