import copy
import json
from importlib.resources import files

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_daemon.errors import Ambiguous, NotFound
from openharness_daemon.teams.agent_file import MalformedAgentFileError, parse_agent_file
from openharness_daemon.teams.discovery import choose_team, find_teams
from openharness_daemon.teams.manager_docs import phases_to_run
from openharness_daemon.teams.manifest import json_schema
from openharness_daemon.teams.validation import check_data, check_text
from tests.support.jobs import MANIFEST
from tests.support.projects import SAMPLE_MANIFEST
from tests.support.working_tree import write

TEXT = SAMPLE_MANIFEST.read_text()
SAMPLE = json.loads(TEXT)


def changed(*path, to):
    data = entry = copy.deepcopy(SAMPLE)
    for step in path[:-1]:
        entry = entry[step]
    entry[path[-1]] = to
    return data


def errors(data):
    return {error.place: error.message for error in check_data(data).errors}


def test_the_sample_is_valid_and_gets_its_defaults():
    checked = check_text(TEXT)
    assert (checked.errors, checked.warnings) == ([], [])
    assert checked.manifest.team_slug == "backend-team"
    assert {mate.agent for mate in checked.manifest.teammates()} == {"claude-code"}


def test_the_published_schema_is_current_and_agrees_with_the_models():
    published = json.loads((files("openharness_daemon.teams") / "manifest.schema.json").read_text())
    assert published == json_schema(), "write it again with `python -m tools.generate`"
    jsonschema.validate(SAMPLE, published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(changed("phases", 1, "teammates", 0, "mode", to="yolo"), published)


def test_every_error_is_reported_at_once_with_its_place_and_the_allowed_values():
    data = changed("phases", 1, "teammates", 0, "mode", to="yolo")
    del data["worktree_isolation"]
    data["version"] = "1.0"
    data["phases"][1]["teammates"][1] |= {"agent": "codex", "model": "sonnet"}
    data["phases"][1]["teammates"][2] |= {"name": "db-engineer", "isolation": "always"}
    data["phases"][0]["teammates"][0]["depends_on"] = ["api-developer"]
    found = errors(data)
    assert "acceptEdits, default, bypassPermissions" in found.pop("phases[1].teammates[0].mode")
    assert "L1_optional, none" in found.pop("worktree_isolation")
    assert "X.Y.Z" in found.pop("version")
    assert "claude-code only" in found.pop("phases[1].teammates[1].model")
    assert "worktree_optional" in found.pop("phases[1].teammates[2].isolation")
    assert set(found) == {"phases[1].teammates[2].name", "phases[0].teammates[0].depends_on[0]"}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("name", "../x"),
        ("name", "a-"),
        ("name", "a\n"),
        ("role", " "),
        ("model", "--help"),
        ("agent", "cursor"),
        ("skills", ["../secrets"]),
        ("skills", "one"),
        ("writes", ["../**"]),
        ("allow", [""]),
        ("depends_on", ["architect"]),
    ],
)
def test_a_bad_teammate_field_is_named(field, value):
    [place] = errors(changed("phases", 0, "teammates", 0, field, to=value))
    assert place.startswith(f"phases[0].teammates[0].{field}")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("spec_id", "HARNESS-backend-001"),
        ("spec_id", "HARNESS-001"),
        ("created_at", "yesterday"),
        ("slug", "-x"),
        ("phases", []),
        ("name", "\ud83d"),
    ],
)
def test_a_bad_team_field_is_named(field, value):
    assert list(errors(changed(field, to=value))) == [field]


def test_a_cycle_and_a_repeated_phase_are_errors():
    data = changed("phases", 1, "teammates", 0, "depends_on", to=["test-engineer"])
    data["phases"][1]["teammates"][2]["depends_on"] = ["db-engineer", "architect"]
    [message] = errors(data).values()
    assert "db-engineer -> test-engineer" in message
    assert list(errors(changed("phases", 1, "name", to="plan"))) == ["phases[1].name"]


def test_an_unknown_key_is_kept_and_the_nearest_is_named():
    checked = check_data(changed("phases", 0, "teammates", 0, "depend_on", to=[]))
    assert [str(warning) for warning in checked.warnings] == [
        'phases[0].teammates[0].depend_on: unknown key, kept; the nearest is "depends_on"'
    ]
    assert "depend_on" in next(checked.manifest.teammates()).model_dump()


def test_a_syntax_error_gives_line_and_column():
    [error] = check_text('{\n  "name": "x"\n  "version": 1}').errors
    assert error.place == "line 3, column 3"
    assert "nested" in check_text("[" * 100_000).errors[0].message


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=6,
)
PLACES = [
    *((key,) for key in [*SAMPLE, "builder", "slug"]),
    *(("phases", 1, key) for key in ("name", "teammates")),
    *(("phases", 1, "teammates", 0, key) for key in ("name", "agent", "model", "depends_on")),
]


@given(st.sampled_from(PLACES), JSON)
def test_any_value_anywhere_gives_a_manifest_or_errors(place, value):
    checked = check_data(changed(*place, to=value))
    assert (checked.manifest is None) == bool(checked.errors)


def test_manager_docs_follows_on_the_last_agent_unless_sync_is_declared():
    data = changed("phases", 1, "teammates", 2, to={"name": "t", "role": "r", "agent": "codex"})
    data["phases"].reverse()
    plan, run, sync = phases_to_run(check_data(data).manifest)
    assert (plan.name, run.name) == ("plan", "run")
    assert [(mate.name, mate.agent) for mate in sync.teammates] == [("manager-docs", "codex")]
    data["phases"].append({"name": "sync", "teammates": []})
    assert phases_to_run(check_data(data).manifest)[-1].teammates == []


def test_teams_are_found_and_chosen_also_with_a_bom_and_from_a_subdirectory(tmp_path):
    write(tmp_path, {MANIFEST: "\ufeff" + TEXT.replace("\n", "\r\n"), ".git/HEAD": "", "a/b": ""})
    assert choose_team(tmp_path / "a").manifest == check_text(TEXT).manifest
    write(tmp_path, {".moai/harness/broken/manifest.json": "{"})
    assert [team.slug for team in find_teams(tmp_path)] == ["backend-team", "broken"]
    assert choose_team(tmp_path, "broken").parsed.errors
    with pytest.raises(Ambiguous, match="backend-team, broken"):
        choose_team(tmp_path)
    with pytest.raises(NotFound):
        choose_team(tmp_path, "../x")


def test_agent_files_are_read_as_people_write_them():
    file = parse_agent_file(
        "---\nname: no\ndescription: Use when: it's late\ntools: Read, Bash(git diff *)\n"
        "skills:\n  - one\n---\nBody\n---\nmore\n"
    )
    assert (file.name, file.description) == ("no", "Use when: it's late")
    assert (file.tools, file.skills) == (("Read", "Bash(git diff *)"), ("one",))
    assert file.prompt == "Body\n---\nmore"
    for text in ("---\nname: x\n", "---\nname: [x\n---\n", "---\n- a\n---\n"):
        with pytest.raises(MalformedAgentFileError):
            parse_agent_file(text)


def test_keys_and_fixed_words_are_read_in_any_letter_case():
    mate = {"Name": "a", "ROLE": "r", "Mode": "Default", "Writes": [], "model": "Inherit"}
    other = {"name": "b", "role": "r", "model": "Sonnet", "dependsOn": ["a"], "agent": "Claude"}
    data = {key.title(): value for key, value in SAMPLE.items()}
    data["Phases"] = [{"name": "Run", "Teammates": [mate, other]}]
    checked = check_data(data)
    first, second = checked.manifest.teammates()
    assert (first.mode, first.writes, first.model) == ("default", [], "inherit")
    assert (second.model, second.depends_on, checked.warnings) == ("sonnet", ["a"], [])
    mate["mode"] = "acceptEdits"
    assert errors(data) == {"phases[0].teammates[0].mode": '"mode" is given twice; keep one'}


def test_an_empty_manifest_is_named_and_one_in_capitals_is_read(tmp_path):
    assert "is empty" in check_text(" \n").errors[0].message
    write(tmp_path, {".moai/harness/Manifest.json": TEXT})
    assert choose_team(tmp_path).manifest.team_slug == "backend-team"


def test_an_agent_files_limits_are_read_in_any_letter_case():
    file = parse_agent_file("---\nTools: read, bash(*)\ndisallowed-tools:\n- write, Edit\n---\n")
    assert (file.tools, file.disallowed_tools) == (("Read", "Bash"), ("Write", "Edit"))


@pytest.mark.parametrize("description", ["Reviews", "Use when: late"])
def test_a_comment_in_an_agent_file_grants_nothing(description):
    file = parse_agent_file(
        f"---\nname: a  \ndescription: {description}\ntools: Read, Grep  # never Bash\n"
        "model: haiku # cheap\n---\n"
    )
    assert (file.name, file.description, file.model) == ("a", description, "haiku")
    assert file.tools == ("Read", "Grep")
    listed = parse_agent_file(f"---\ndescription: {description}\ntools: # few\n- Read\n---\n")
    assert listed.tools == ("Read",)
