"""Codex CLI is held to its permissions by our hook."""

from tests.support.jobs import Project, mate


def test_a_fallback_runs_only_what_was_allowed_to_the_first_agent(sandbox, agents):
    project = Project(sandbox)
    script = ("@write edited.txt x", "@shell touch allowed", "@shell mkfifo other")
    project.team(mate("one", *script, allow=["touch"]))
    agents.mocks["claude-code"].limit = 3600
    del sandbox.env["ANTHROPIC_API_KEY"]

    job = project.run("--fallback", "codex", env={"CLAUDE_CODE_OAUTH_TOKEN": "mock"})

    [teammate] = job["teammates"]
    assert (teammate["agent"], teammate["state"]) == ("codex", "succeeded")
    assert teammate["deniedPermissions"] == ["shell: mkfifo other"]
    made = [name for name in ("edited.txt", "allowed", "other") if (project.root / name).exists()]
    assert made == ["edited.txt", "allowed"]


def test_a_cli_that_passes_over_the_hook_fails_its_teammate(sandbox, agents):
    project = Project(sandbox)
    project.team(mate("one", "@write edited.txt x", agent="codex"))

    job = project.run(env=project.program("codex", 'exec "$REAL" "$@" -c "hooks.PreToolUse=[]"'))

    assert job["state"] == "failed"
    assert "did not run the hook" in job["teammates"][0]["error"]
