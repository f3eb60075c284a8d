from tests.support.conditions import patched_python

MODULE = """
from openharness_agents import AGENTS, ROOTS
from openharness_agents.contract.agent import Agent, Kind
from openharness_agents.contract.reader import Reader


class NotesReader(Reader):
    def read(self, record):
        self.recognised, self.session_id, self.cwd = True, record["id"], record["dir"]
        self.saw_message(record["at"])
        self.saw_prompt("Hello")


class Notes(Agent):
    name = label = command = "notes"
    top_names, matched_by, reader = ("logs",), "workspace-field", NotesReader

    def kind_of(self, parts):
        return {1: Kind.FOLDER, 2: Kind.SESSION_FILE}.get(len(parts))


AGENTS["notes"], ROOTS["notes"] = Notes(), ("${NOTES_HOME:-~/.notes}",)
"""


def test_one_module_and_one_line_add_an_agent(sandbox):
    sandbox.env |= patched_python(sandbox, "agent", MODULE)
    log = sandbox.home / ".notes/logs/a.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text('{"id": "n1", "dir": "/p", "at": "2026-01-02T03:04:05Z"}\n')

    (session,) = sandbox.json("sessions", "--project", "/p", "--agent", "notes")

    assert (session["path"], session["updatedAt"]) == (str(log), "2026-01-02T03:04:05Z")
