"""`--running`, `resume` and a script's job with the real CLIs."""

import concurrent.futures

import pytest

from tests.e2e.harness import AGENTS
from tests.support.docs import example
from tests.support.jobs import Project, mate
from tests.support.sandbox import wait_until
from tests.support.transcripts import ids

RESUME_HEADLESS = {"claude-code": "{} -p", "codex": "{} -"}  # the others see that stdin is a pipe


@pytest.mark.parametrize("agent", AGENTS)
def test_a_session_is_running_while_its_agent_works(sandbox, agents, agent):
    app = sandbox.repo("app")
    agents.run(agent, "An earlier session", app)
    sandbox.env.pop("GEMINI_CLI_NO_RELAUNCH")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        turn = pool.submit(agents.run, agent, "Take your time\n@sleep 6", app)
        running = wait_until(lambda: sandbox.json("sessions", "--running", "--state", "working"))
        turn.result()

    assert ids(running) == ids(sandbox.json("sessions"))[:1]
    assert sandbox.json("sessions", "--running") == []
    assert (running[0]["state"], sandbox.json("sessions")[0]["state"]) == ("working", "finished")


@pytest.mark.parametrize("agent", AGENTS)
def test_the_resume_command_goes_on_with_the_same_session(sandbox, agents, agent):
    agents.run(agent, "First", sandbox.repo("app"))
    (before,) = sandbox.json("sessions")
    command = sandbox.ohctl("resume", before["sessionId"], "--print").stdout.strip()
    command = command.replace("codex resume", "codex exec resume")
    command = command.replace("opencode --session", "opencode run --session")
    command = RESUME_HEADLESS.get(agent, "{}").format(command)

    sandbox.run("sh", "-c", command, input="Second")

    (after,) = sandbox.json("sessions")
    assert after["sessionId"] == before["sessionId"]
    assert len(sandbox.json("session", after["sessionId"])["outline"]["turns"]) == 2


def test_the_recipe_that_starts_a_job(sandbox, agents):
    project = Project(sandbox)
    project.team(mate("writer", "@write made.txt hello"))
    project.ohctl("harness", "activate", "--yes")
    script = example("docs/recipes.md", "Start a job")

    done = sandbox.run("python", "-c", script, "Make a file", cwd=project.root)

    assert (done.stdout, project.read("made.txt")) == ("succeeded made.txt\n", "hello\n")
