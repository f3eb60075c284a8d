"""Teams for applications as their frameworks lay them out, with rules as people write them."""

import pytest

from openharness_daemon.builder.analysis.report import report
from openharness_daemon.builder.planning.access import divide_code
from openharness_daemon.builder.planning.goal import read_goal
from openharness_daemon.builder.planning.plan import make_plan
from tests.support.projects import GO_SERVICE, teammates


def files(paths, text="x\n"):
    return dict.fromkeys(paths.split(), text)


DJANGO = {"requirements.txt": "django\n", "manage.py": "x\n"}
for app in (f"app{number}" for number in range(10)):
    DJANGO |= files(f"{app}/models.py {app}/migrations/0001_a.py", "from django.db import a\n")
    DJANGO |= files(f"{app}/views.py", "from django.http import a\n")
DJANGO |= files("app0/services.py", "from django.db import transaction\n")
RAILS = {"Gemfile": "gem 'rails'\ngem 'pg'\ngem 'rubocop-rails'\n"} | files(
    "app/models/a.rb app/controllers/a_controller.rb config/routes.rb db/migrate/1_a.rb"
)
LARAVEL = {
    "composer.json": '{"name": "laravel/laravel", "require": {"laravel/framework": "11"}}'
} | files("artisan app/Models/A.php app/Http/Controllers/A.php database/migrations/1_a.php")
NEXT = {
    "package.json": '{"private": true, "scripts": {"test": "turbo test"}}',
    "pnpm-workspace.yaml": "",
    "apps/web/package.json": '{"name": "web", "dependencies": {"next": "1", "react": "1"}}',
    "packages/ui/package.json": '{"name": "ui", "version": "0.0.0", "exports": {}}',
    "packages/db/package.json": '{"name": "db", "devDependencies": {"prisma": "1"}}',
} | files(
    "apps/web/app/page.tsx apps/web/app/api/a/route.ts apps/web/a.test.ts packages/ui/a.tsx "
    "packages/db/prisma/schema.prisma packages/db/index.ts"
)


@pytest.fixture
def plan(analyzed, project, sandbox):
    return lambda files, **answers: make_plan(project, analyzed(files), answers, sandbox.env)


@pytest.mark.parametrize(
    ("markdown", "rules"),
    [
        (
            "Do not:\n\n- commit secrets\n\nKeep it short.",
            ["Do not: commit secrets", "Keep it short."],
        ),
        ("- **Never:**\n  - use floats\n- Write tests", ["Never: use floats", "Write tests"]),
        ("## Don'ts\n- use floats\n## Style\n- Short names", ["Don'ts: use floats", "Short names"]),
        ("Things to avoid\n---\n- use floats", ["Things to avoid: use floats"]),
        ("Bad ideas\n===\n## SQL\n- star selects", ["Bad ideas: star selects"]),
        ("Use cents.\n---\n- Write tests", ["Use cents.", "Write tests"]),
        ("~~~sh\nrm -rf build\n```\n~~~\n- Write tests", ["Write tests"]),
        ("## Avoid\n### In SQL\n- star selects", ["Avoid: star selects"]),
        ("**Don't**\n- use floats\n\n**Do**\n- use cents", ["Don't: use floats", "Do: use cents"]),
        ("## 禁止事項\n- 生SQL\n## 他\n- 生SQL禁止", ["禁止事項: 生SQL", "生SQL禁止"]),
        ("This file says what agents should know.\n\nIt is a parser that we use daily.", []),
        ("## Layout\n- `a.py`: the only entry point\n- Never edit `b.py`", ["Never edit `b.py`"]),
        ("## Rules\n- Always lint with `make lint`\n- Always run `tox`\n- Use `./x`", []),
        ("- Never run `git push`\n- Never pip; use `uv add`", ["Never run `git push`"]),
    ],
)
def test_a_quoted_rule_keeps_its_meaning(analyzed, markdown, rules):
    assert analyzed({"CLAUDE.md": markdown}).conventions.rules["CLAUDE.md"] == rules


@pytest.mark.parametrize(
    ("markdown", "test"),
    [
        ("`python manage.py test app0`", "python manage.py test"),
        ("`pytest tests/test_a.py`, or `pytest -n auto tests/`", "pytest -n auto tests/"),
        ("`make test-e2e`, `pnpm --filter web test` and `make test`", "make test"),
        ("`pytest` は使わない。`just test` を使う", "just test"),
        ("~~~sh\njust test\n~~~", "just test"),
        ("`docker compose exec web pytest`", "docker compose exec web pytest"),
    ],
)
def test_the_documented_test_command_is_the_one_for_everything(analyzed, markdown, test):
    assert report(analyzed(DJANGO | {"CLAUDE.md": markdown}))["commands"]["test"] == test


def test_whoever_keeps_the_schema_may_migrate_unless_the_user_says_no(plan):
    draft, migrate = plan(DJANGO, goal="Add an endpoint", focus="core"), "makemigrations"
    assert "db-engineer" not in teammates(draft.manifest)
    assert "schema" in [question["key"] for question in draft.questions]
    assert migrate in str(teammates(draft.manifest)["python-developer"]["allow"])
    assert migrate not in str(plan({}, goal="Add an endpoint", focus="core", schema="no").manifest)


def test_every_django_app_s_models_are_the_database_engineer_s(plan):
    manage = "docker compose run --rm web python manage.py"
    mate = teammates(plan(DJANGO | {"AGENTS.md": f"`{manage} test`"}).manifest)["db-engineer"]
    assert mate["writes"] == ["*/migrations/**", "*/models.py"]
    assert mate["allow"] == [f"{manage} test", f"{manage} makemigrations"]


def test_a_fixed_schema_leaves_nothing_that_asks_for_a_migration(plan):
    draft = plan(DJANGO, schema="no")
    mate = teammates(draft.manifest)["db-engineer"]
    assert (mate["writes"], mate["allow"]) == (["*/models.py"], ["python manage.py test"])
    text = draft.agent_files[".claude/agents/harness/db-engineer.md"]
    assert "makemigrations" not in text and "add the next one" not in text


@pytest.mark.parametrize("application", [RAILS, LARAVEL, NEXT], ids=["rails", "laravel", "next"])
def test_endpoints_that_import_nothing_still_get_their_specialist(analyzed, application):
    analysis = analyzed(application)
    assert {"api", "database"} <= {gap.key for gap in analysis.gaps if gap.score >= 3}
    assert analysis.name == "shop"


def test_a_rails_team_can_migrate_its_test_database_and_lint(plan):
    assert teammates(plan(RAILS).manifest)["db-engineer"]["allow"][1:] == [
        "bundle exec rubocop",
        "bin/rails db:migrate RAILS_ENV=test",
    ]


def test_a_next_monorepo_is_an_application_with_clear_borders(plan):
    draft = plan(NEXT)
    team = teammates(draft.manifest)
    assert "compatibility" not in [question["key"] for question in draft.questions]
    assert "pnpm --dir packages/db exec prisma generate" in team["api-developer"]["allow"]
    assert team["test-engineer"]["writes"] == ["**/*.test.ts", "**/*.test.tsx"]
    api, front = (
        draft.agent_files[f".claude/agents/harness/{name}-developer.md"]
        for name in ("api", "frontend")
    )
    assert "apps/web/app/api/**" in team["api-developer"]["writes"]
    assert {"apps/web/*", "apps/web/app/*"} <= set(team["frontend-developer"]["writes"])
    assert "Leave to frontend-developer: `apps/web/*`" in api and "api-developer's" in front
    in_turn = plan(NEXT, parallel="no").agent_files[".claude/agents/harness/api-developer.md"]
    assert "except `apps/web/app/api/**`" in in_turn


def test_entities_are_found_by_their_imports(analyzed):
    analysis = analyzed(
        {
            "settings.gradle": "rootProject.name = 'till'\n",
            "build.gradle": "implementation 'jakarta.persistence:api:3'\n",
            "src/main/java/a/domain/Order.java": "import jakarta.persistence.Entity;\n",
            "src/main/java/a/repository/Orders.java": "class Orders {}\n",
        }
    )
    assert "src/main/java/a/domain/Order.java" in analysis.areas["database"].places
    assert analysis.name == "till"


@pytest.mark.parametrize(("setting", "command"), [("", "mypy ."), ('files = ["a"]', "mypy")])
def test_a_configured_type_checker_may_be_run(analyzed, setting, command):
    analysis = analyzed({"pyproject.toml": f"[tool.mypy]\n{setting}\n", "a/a.py": "x\n"})
    assert analysis.toolchains[0].lint == [command]


@pytest.mark.parametrize("goal", ["Fix bugs", "Refactor it", "セキュリティを強化する"])
def test_a_goal_about_all_the_code_is_not_left_to_the_database_engineer(plan, goal):
    team = teammates(plan(GO_SERVICE, goal=goal).manifest)
    assert {"api-developer", "go-developer"} & {*team}


@pytest.mark.parametrize(
    "goal",
    [
        "Don't touch the database; add an export endpoint",
        "Add an endpoint without changing the schema",
        "Add an endpoint, no schema changes",
        "データベースは変更せずにAPIを追加",
        "APIを追加してDBのスキーマは変えない",
    ],
)
def test_what_a_goal_rules_out_gets_no_specialist(plan, goal):
    draft = plan(GO_SERVICE, goal=goal)
    assert "db-engineer" not in teammates(draft.manifest)
    assert "schema is fixed" in draft.agent_files[".claude/agents/harness/api-developer.md"]


@pytest.mark.parametrize(
    ("goal", "work", "areas"),
    [
        ("Add feature flags", "feature", []),
        ("検索が遅いので速くしたい", "", ["performance"]),
        ("管理画面を作る", "feature", ["frontend"]),
    ],
)
def test_everyday_goals(goal, work, areas):
    assert (read_goal(goal).work, read_goal(goal).areas) == (work, areas)


def test_beside_a_python_back_end_all_typescript_is_the_front_end_s(plan):
    project = {
        "pyproject.toml": '[project]\nname = "a"\ndependencies = ["flask"]\n',
        "server/handlers.py": "from flask import Flask\n" * 60,
        "package.json": '{"name": "a", "dependencies": {"react": "19"}}',
        "src/model.ts": "export const a = 1\n" * 60,
        "style/base.css": "a { color: red }\n" * 60,
    }
    project |= {f"src/components/{n}.tsx": "import React from 'react'\n" * 20 for n in range(4)}
    team = teammates(plan(project, goal="Add an API endpoint and its UI component").manifest)
    assert team["frontend-developer"]["writes"] == ["src/**", "style/**"]
    assert team["api-developer"]["writes"] == ["server/**", "package.json", "pyproject.toml"]


def test_a_typescript_library_with_components_keeps_its_own_code(analyzed):
    project = {
        "package.json": '{"name": "a", "exports": {}, "dependencies": {"react": "19"}}',
        "src/model.ts": "export const a = 1\n" * 60,
    }
    project |= {f"src/components/{n}.tsx": "import React from 'react'\n" * 20 for n in range(4)}
    assert divide_code(analyzed(project), ["library", "frontend"]) == {
        "library": ["src/", "package.json"],
        "frontend": ["src/components/"],
    }
