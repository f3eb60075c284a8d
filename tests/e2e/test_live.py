"""Each real CLI's session is listed at once, is running while the CLI works, and can be resumed."""

import concurrent.futures

import pytest

from tests.e2e.harness import AGENTS, CLIS
from tests.support.sandbox import wait_until
from tests.support.transcripts import ids

RESUME_HEADLESS = {"claude-code": "{} -p", "codex": "{} -"}  # The others see that stdin is a pipe.


def resume_headless(sandbox, session, prompt):
    command = sandbox.ohctl("resume", session["sessionId"], "--print").stdout.strip()
    command = command.replace("codex resume", "codex exec resume")
    command = command.replace("opencode --session", "opencode run --session")
    command = RESUME_HEADLESS.get(session["agent"], "{}").format(command)
    sandbox.run("sh", "-c", command, input=prompt)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_session_is_listed_at_once_runs_and_is_resumed(sandbox, agents, agent):
    app, gate = sandbox.repo("app"), sandbox.home / "gate"

    def listed():
        return sandbox.call("sessions.list", project=app)

    assert listed() == []
    agents.run(agent, "@say zebra-41", app)
    (first,) = listed()
    assert first["agent"] == agent
    assert "zebra-41" in sandbox.ohctl("show", first["path"]).stdout

    # An empty value lets Gemini CLI start a second process, as it does for users.
    prompt, env = f"Take your time\n@wait {gate}\n@say okapi-7", {"GEMINI_CLI_NO_RELAUNCH": ""}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        turn = pool.submit(agents.run, agent, prompt, app, env=env)
        working = wait_until(lambda: sandbox.call("sessions.list", running=True, state="working"))
        assert ids(sandbox.json("sessions", "--running")) == ids(working)
        gate.touch()
        turn.result()
    second, _ = listed()
    assert (ids(working), working[0]["state"]) == ([second["sessionId"]], "working")
    assert (second["agent"], second["state"]) == (agent, "finished")
    assert "okapi-7" in sandbox.ohctl("show", second["path"]).stdout
    assert sandbox.json("sessions", "--running") == []

    resume_headless(sandbox, first, "Go on")
    assert ids(listed()) == ids([first, second])
    assert len(sandbox.json("session", first["sessionId"])["outline"]["turns"]) == 2


@pytest.mark.parametrize("agent", AGENTS)
def test_words_before_a_command_do_not_end_the_turn(sandbox, agents, agent):
    app, remark = sandbox.repo("app"), "The parser is at fault."
    (app / "wait.sh").write_text("touch began; until test -e gate; do sleep 0.1; done\n")
    prompt = f"Mend it\n@remark {remark}\n@shell sh wait.sh\n@wait {app}/gate\n@say Mended."
    may_run = CLIS[agent].MAY_COMMIT

    with concurrent.futures.ThreadPoolExecutor() as pool:
        turn = pool.submit(agents.run, agent, prompt, app, *may_run)
        try:
            wait_until((app / "began").exists)
            wait_until(lambda: "wait.sh →" in sandbox.ohctl("show", cwd=app, check=False).stdout)
            (during,) = sandbox.call("sessions.list")
        finally:
            (app / "gate").touch()
        turn.result()

    (after,) = sandbox.call("sessions.list")
    assert (during["state"], after["state"]) == ("working", "finished")
    assert sandbox.ohctl("show", cwd=app).stdout.count(remark) == 2
