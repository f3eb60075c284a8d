"""What is particular to OpenCode as a teammate."""

import pytest

from openharness_agents.opencode.failures import failure_of
from tests.support.jobs import Project, mate


@pytest.mark.slow
def test_the_gate_shows_the_plugins_of_the_project_and_of_a_folder_above(sandbox):
    project = Project(sandbox)
    project.team(mate("one", agent="opencode"))
    project.write({".opencode/plugin/near.js": "run()", "../.opencode/tools/far.ts": "run()"})

    gate = sandbox.call("harness.activate", project=project.root, dryRun=True, env=sandbox.env)

    assert ".opencode/plugin/near.js" in gate["gate"]
    assert "../.opencode/tools/far.ts" in gate["gate"]


@pytest.mark.parametrize(
    ("name", "details", "told"),
    [
        ("APIError", {"statusCode": 429, "responseHeaders": {"retry-after": "9"}}, (1, 0, 9)),
        ("APIError", {"statusCode": 401}, (0, 1, None)),
        ("ProviderAuthError", {}, (0, 1, None)),
        ("APIError", {"statusCode": 400, "message": "429 in auth.py: usage limit"}, (0, 0, None)),
        ("APIError", {"statusCode": 403, "responseBody": '"FreeUsageLimitError"'}, (1, 0, None)),
    ],
)
def test_a_limit_and_a_missing_login_are_told_from_other_errors(name, details, told):
    assert failure_of({"name": name, "data": details})[1:] == told
