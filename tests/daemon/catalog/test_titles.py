from openharness_agents.sources.scan import SMALLEST_CHECKPOINTED
from tests.support.transcripts import Claude


def test_a_summary_of_another_session_is_no_title(sandbox):
    """Claude Code writes the summaries of earlier sessions into whichever one is open."""

    def summary(text, leaf):
        return {"type": "summary", "summary": text, "leafUuid": leaf}

    def title():
        return sandbox.call("sessions.latest")["title"]

    session = Claude(sandbox.home, "/app").add(summary("Foreign", "x"), summary("Early", "b"))
    session.add(session.record("user", "Go", uuid="a")).tool("ls", "." * SMALLEST_CHECKPOINTED)
    assert title() is None
    session.add(session.record("assistant", "Done", uuid="b"))
    assert title() == "Early"
    session.add(summary("Late", "a"), summary("Foreign", "y"))
    assert title() == "Late"
