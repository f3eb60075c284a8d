from tests.support.docs import example


def test_the_team_in_the_manual_is_valid(sandbox):
    script = example("docs/manifest.md", "Write a team by hand")
    done = sandbox.run("sh", "-c", script, cwd=sandbox.repo("app"), check=False)
    assert "error" not in done.stdout + done.stderr
    assert all(name in done.stdout for name in ("developer", "reviewer", "manager-docs"))
