"""One agent's recorded sessions, installed in a sandbox.

They are in `tests/samples/<agent>/`, or for the first three agents in `tests/samples/` itself:
`home/` is copied into the home, `expected.json` describes each session, and a database is kept as
`<its name>.sql`, with `append.sql` for what the agent does to add a message.
"""

import contextlib
import json
import shutil
from pathlib import Path

import apsw

from openharness_agents import AGENTS
from tests.support.agents import notebook
from tests.support.conditions import patched_python
from tests.support.samples import SAMPLES

EVERY_AGENT = {**AGENTS, "notebook": notebook.AGENT}
# An earlier version of the named agent wrote each of these folders of samples.
EARLIER = {"opencode-1": "opencode"}
# This patch adds the test agent's folder, and its one line in the table.
WITH_NOTEBOOK = f"""
import openharness_agents
openharness_agents.__path__.append({str(Path(notebook.__file__).parents[1])!r})
openharness_agents.ROOTS["notebook"] = ("${{NOTEBOOK_HOME:-~/.notebook}}",)
"""


class Recording:
    def __init__(self, sandbox, name):
        agent = EARLIER.get(name, name)
        self.sandbox, self.agent, self.source = sandbox, agent, EVERY_AGENT[agent].source
        self.folder = SAMPLES / name if (SAMPLES / name).exists() else SAMPLES
        expected = json.loads((self.folder / "expected.json").read_text())
        listed = [one for one in expected if one["lastMessageAt"] and not one["duplicateOf"]]
        self.sessions = [
            {**one, "path": f"{sandbox.home}/{one['path']}"}
            for one in listed
            if one["agent"] == agent
        ]
        self.main = [one for one in self.sessions if not one["subagent"]]
        assert self.main, f"record sessions of {agent} into {SAMPLES / agent}"
        if agent == "notebook":
            sandbox.env |= patched_python(sandbox, "notebook", WITH_NOTEBOOK)
        shutil.copytree(self.folder / "home", sandbox.home, dirs_exist_ok=True)
        self.database = None
        for dump in sandbox.home.rglob("*.sql"):
            self.database = dump.with_suffix("")
            with self.writer() as db:
                db.pragma("journal_mode", "wal")
                db.execute(dump.read_text())
            dump.unlink()

    def writer(self):
        db = apsw.Connection(str(self.database))
        db.set_busy_timeout(60_000)
        db.pragma("synchronous", "off")
        return contextlib.closing(db)

    def append(self, db, session_id, number):
        """Add a message to a session in the database."""
        values = {"session": session_id, "number": number, "ms": (2_000_000_000 + number) * 1000}
        with db:
            db.execute((self.folder / "append.sql").read_text(), values)

    def listed(self, **params):
        return self.sandbox.call("sessions.list", agent=self.agent, limit=0, **params)


def add_chats(db, count, projects=50):
    """Give the test agent this many more sessions."""
    with db:
        for number in range(count):
            chat, directory = f"many-{number}", f"/p/{number % projects}"
            db.execute("INSERT INTO chats VALUES (?, ?, NULL, 1)", (chat, directory))
            note = json.dumps({"answered": f"Answer {number}"})
            db.execute("INSERT INTO notes VALUES (?, '2026-01-01T00:00:00Z', ?)", (chat, note))
