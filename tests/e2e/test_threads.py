"""A thread that runs through every real agent."""

from openharness_agents import shell, threads
from openharness_agents.contract.reading import takeover
from tests.e2e.harness import AGENTS
from tests.support.threads import links


def test_each_agent_continues_the_one_that_handed_off_to_it(sandbox, agents, monkeypatch):
    monkeypatch.setattr(threads, "SEARCH_SECONDS", 60)
    app, prompt, thread = sandbox.repo("app"), "Begin", []
    for agent in (*AGENTS, AGENTS[0]):
        agents.run(agent, prompt, app)
        listed = sandbox.call("sessions.list", agent=agent)
        (session,) = (one for one in listed if one["sessionId"] not in thread)
        thread.append(session["sessionId"])
        prompt = takeover.prompt("an agent's", f"ohctl brief {shell.quote(session['path'])}")

    neighbours = zip([None, *thread[:-1]], [*thread[1:], None], strict=True)
    assert links(sandbox) == dict(zip(thread, neighbours, strict=True))
