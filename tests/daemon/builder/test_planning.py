import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from openharness_daemon.builder.front_matter import markdown_file
from openharness_daemon.builder.knowledge import FRAMEWORKS, PROFILES, SPECIALTIES, WORK
from openharness_daemon.builder.planning.agent_files import agent_files
from openharness_daemon.builder.planning.goal import FOCUSES, read_goal
from openharness_daemon.builder.planning.plan import make_plan
from openharness_daemon.errors import InvalidParams
from openharness_daemon.teams.agent_file import parse_agent_file
from openharness_daemon.teams.validation import check_data
from tests.support.projects import GO_SERVICE, REACT_APP, put_on_path, teammates, under
from tests.support.working_tree import write

MONOREPO = under("api", GO_SERVICE) | under("web", REACT_APP)


@pytest.fixture
def plan(analyzed, project, sandbox):
    return lambda files, **answers: make_plan(project, analyzed(files), answers, sandbox.env)


def agent(draft, name):
    return parse_agent_file(draft.agent_files[f".claude/agents/harness/{name}.md"])


def test_the_tables_refer_to_each_other():
    assert {known.area for known in FRAMEWORKS} - {""} <= SPECIALTIES.keys()
    assert {known.profile for known in SPECIALTIES.values()} == PROFILES.keys()
    assert len(PROFILES) == 6


def test_a_go_service_gets_specialists_who_know_it(plan):
    rules = "# Rules\n\n- Money is always in\n  integer cents.\n\n```\nnot a rule\n```\n"
    draft = plan(GO_SERVICE | {"AGENTS.md": rules})
    team = teammates(draft.manifest)
    assert list(team) == ["architect", "db-engineer", "api-developer", "test-engineer", "reviewer"]
    assert team["db-engineer"]["writes"] == ["internal/store/**", "migrations/**"]
    assert team["test-engineer"]["writes"] == ["**/*_test.go"]
    assert [mate["model"] for mate in team.values()] == ["inherit"] * 3 + ["sonnet", "inherit"]
    assert "go test ./..." in team["api-developer"]["allow"]
    prompt = agent(draft, "db-engineer").prompt
    for fact in (
        "0002_total.up.sql",
        "`go test ./...`",
        "Go 1.22",
        "Money is always in integer cents.",
    ):
        assert fact in prompt
    assert "report for test-engineer" in prompt and "not a rule" not in prompt
    assert set(team) <= {choice for choice, _ in draft.reasons}


def test_a_front_end_gets_a_designer_and_a_reviewer_does_not_edit(plan):
    assert list(teammates(plan(REACT_APP).manifest))[:2] == ["ui-designer", "frontend-developer"]
    draft = plan({}, goal="Audit the login")
    assert all(mate["writes"] == [] for mate in teammates(draft.manifest).values())
    assert not {"Edit", "Write"} & set(agent(draft, "security-reviewer").tools)


def test_every_team_works_in_a_private_copy(plan, sandbox, monkeypatch):
    put_on_path(sandbox, "pnpm")
    monkeypatch.setenv("PATH", sandbox.env["PATH"])
    apart = plan(MONOREPO, goal="Build the API and its UI", focus="api")
    team = teammates(apart.manifest)
    assert apart.manifest["worktree_isolation"] == "L1_optional"
    assert apart.manifest["setup"].startswith("cd web && pnpm install ")
    assert team["frontend-developer"]["writes"] == ["web/**"]
    assert "go test" not in " ".join(team["frontend-developer"]["allow"])
    assert "`cd web && pnpm test`" in agent(apart, "frontend-developer").prompt
    assert (
        plan({}, goal="Add an endpoint and a migration").manifest["worktree_isolation"]
        == "L1_optional"
    )
    assert plan({}, parallel="no").manifest["worktree_isolation"] == "L1_optional"


def test_teammates_in_separate_packages_write_apart(plan):
    service = {"requirements.txt": "fastapi\npytest\n", "app/api/a.py": "import fastapi\n"}
    manifest = plan(under("api", service) | under("web", REACT_APP), goal="API and UI").manifest
    parallel = [mate["writes"] for mate in teammates(manifest).values() if "isolation" in mate]
    assert parallel == [["api/**"], ["web/**"]]


@pytest.mark.parametrize(
    ("goal", "work", "areas"),
    [
        ("Add a REST API with tests", "feature", ["api"]),
        ("A GraphQL server with tests", "", ["api"]),
        ("Add unit tests", "tests", []),
        ("Fix the flaky tests", "fix", []),
        ("Review the code for bugs", "review", []),
        ("Review and fix the login", "fix", ["security"]),
        ("Add product reviews", "feature", []),
        ("Let users click to express a guide", "", []),
        ("データベースのスキーマを設計して実装する", "feature", ["database"]),
        ("テストを追加したい", "tests", []),
        ("修复登录的漏洞", "fix", ["security"]),
        ("화면 리팩터링", "refactor", ["frontend"]),
        ("Mejorar el rendimiento de la base de datos", "", ["performance", "database"]),
    ],
)
def test_goals_are_read_in_several_languages(goal, work, areas):
    assert (read_goal(goal).work, read_goal(goal).areas) == (work, areas)


def test_a_goal_in_an_unknown_language_reaches_the_prompts_and_raises_questions(plan):
    draft = plan(GO_SERVICE, goal="Tengeneza malipo")
    assert {"work", "focus"} <= {question["key"] for question in draft.questions}
    assert all("> Tengeneza malipo" in text for text in draft.agent_files.values())


@pytest.mark.parametrize(
    "files", [GO_SERVICE, REACT_APP, MONOREPO, {}], ids=["go", "ts", "mono", "none"]
)
def test_every_other_answer_changes_the_plan(analyzed, project, sandbox, files):
    put_on_path(sandbox, "claude", "codex")
    analysis = analyzed(files)

    def essence(**answers):
        draft = make_plan(project, analysis, {"goal": "Zorp"} | answers, sandbox.env)
        return draft, (draft.manifest["phases"], draft.agent_files)

    draft, usual = essence()
    assert draft.questions
    for question in draft.questions:
        assert question["reason"]
        assert essence(**{question["key"]: question["default"]})[1] == usual
        for choice in set(question["choices"] or ["Python"]) - {question["default"]}:
            answered, changed = essence(**{question["key"]: choice})
            assert changed != usual, (question["key"], choice)
            assert question["key"] not in [other["key"] for other in answered.questions]


@pytest.mark.parametrize("files", [MONOREPO, {}], ids=["mono", "none"])
def test_every_team_is_valid_and_has_three_to_five_teammates(analyzed, project, sandbox, files):
    analysis = analyzed(files)
    for goal in ("", "secure database, API, UI and CLI"):
        for work in WORK:
            for focus in (*FOCUSES, "core"):
                answers = {"goal": goal, "work": work, "focus": focus}
                manifest = make_plan(project, analysis, answers, sandbox.env).manifest
                checked = check_data(manifest)
                assert (checked.errors, checked.warnings) == ([], [])
                assert 3 <= len(teammates(manifest)) <= 5, answers
                assert list(teammates(manifest))[-1].endswith("reviewer"), answers


def test_the_installed_agents_are_used(plan, sandbox):
    put_on_path(sandbox, "codex")
    draft = plan(GO_SERVICE)
    assert {(m["agent"], m["model"]) for m in teammates(draft.manifest).values()} == {
        ("codex", "inherit")
    }
    assert "agent" not in [question["key"] for question in draft.questions]
    put_on_path(sandbox, "claude")
    [question] = [question for question in plan({}).questions if question["key"] == "agent"]
    assert (question["default"], list(question["choices"])) == (
        "claude-code",
        ["claude-code", "codex", "mixed"],
    )


def test_only_installed_skills_that_fit_are_chosen(plan, sandbox):
    skill = "---\ndescription: {}\n---\nText\n".format
    write(sandbox.home, {".claude/skills/go-testing/SKILL.md": skill("Table tests")})
    skills = {
        ".claude/skills/safe-changes/SKILL.md": skill("Postgres schema migrations"),
        ".claude/skills/python-testing/SKILL.md": skill("Tests"),
        ".claude/skills/slides/SKILL.md": skill("Make a deck"),
    }
    team = teammates(plan(GO_SERVICE | skills).manifest)
    assert team["test-engineer"]["skills"] == ["go-testing"]
    assert "safe-changes" in team["db-engineer"]["skills"]
    assert team["architect"]["skills"] == []


@pytest.mark.parametrize("answers", [{"colour": "red"}, {"work": "play"}, {"slug": "../x"}])
def test_a_bad_answer_is_named(plan, answers):
    with pytest.raises(InvalidParams, match=next(iter(answers))):
        plan(GO_SERVICE, **answers)


@given(st.text() | st.sampled_from(["no", "1.10", "a: b", "x\n---\ny", "a --- b", "\\---", "null"]))
def test_any_text_stays_text_in_front_matter(text):
    _, header, body = markdown_file({"name": text, "skills": [text]}, "Body").split("---")
    assert (yaml.safe_load(header), body.strip()) == ({"name": text, "skills": [text]}, "Body")


def test_a_prompt_names_nobody_of_another_phase_as_working_at_the_same_time(plan, analyzed):
    draft = plan(GO_SERVICE)
    teammates(draft.manifest)["architect"]["isolation"] = "worktree_optional"
    files = agent_files(check_data(draft.manifest).manifest, draft.manifest_path, analyzed({}))
    prompt = files[".claude/agents/harness/db-engineer.md"]
    assert "You start from the report of architect." in prompt
    assert "At the same time as you: api-developer, whose" in prompt


PARSER = {"pyproject.toml": '[project]\nname = "a"\n', "a/lexer.py": "x\n", "a/sql.py": "x\n"}
PARSER |= {f"a/filters/{name}.py": "x\n" for name in "abcd"}


@pytest.mark.parametrize(
    ("goal", "implementer"),
    [
        ("Fix bugs in the SQL parser", "parser-engineer"),
        ("Fix the HTTP links in the page layout", "python-developer"),
        ("Fix the queue of worker threads in Docker", "python-developer"),
        ("Make the query formatter faster", "performance-engineer"),
    ],
)
def test_a_word_in_the_goal_brings_no_specialist_for_what_the_project_lacks(
    plan, goal, implementer
):
    team = teammates(plan(PARSER, goal=goal).manifest)
    assert team.keys() - {"researcher", "architect"} == {implementer, "test-engineer", "reviewer"}


def test_the_user_may_ask_for_a_specialist(plan):
    assert "db-engineer" in teammates(plan(PARSER, goal="Add storage", focus="database").manifest)


def test_each_prompt_says_which_verdict_its_role_gives(plan):
    fixing, reviewing = plan(PARSER, work="fix"), plan(PARSER, work="review")
    assert "`VERDICT: changes`" in agent(fixing, "reviewer").prompt
    assert "`VERDICT: changes`" not in agent(fixing, "test-engineer").prompt  # It goes first.
    assert "`VERDICT: changes`" not in agent(reviewing, "reviewer").prompt
    for draft in (fixing, reviewing):
        assert all("`VERDICT: done`" in text for text in draft.agent_files.values())
