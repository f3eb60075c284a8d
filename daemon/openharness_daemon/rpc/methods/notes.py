from typing import Annotated

from pydantic import Field

from openharness_agents import AGENTS
from openharness_client.setup.grants import ohctl_command
from openharness_daemon.inbox.note_text import note_text
from openharness_daemon.inbox.notes import Notes
from openharness_daemon.rpc.filters import WithRoots
from openharness_daemon.rpc.params import AbsolutePath, AgentName
from openharness_daemon.rpc.registry import Call, method

LONGEST_ID = 200
MOST_FILES = 1000


class NoteParams(WithRoots):
    agent: AgentName
    """The agent that is to be told."""
    session_id: Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]
    """Its session, which may have no file yet."""
    project: AbsolutePath
    """Its directory."""
    files: Annotated[list[AbsolutePath], Field(max_length=MOST_FILES)] | None = None
    """The files that it has just edited. Without them, it has just started."""
    continues: Annotated[str, Field(max_length=LONGEST_ID)] | None = None
    """The id of the session that it was started to take over, which it need not be told of."""
    ohctl: AbsolutePath
    """The path of `ohctl`, for the command that the note names."""
    search_path: str = ""
    """The agent's `PATH`, on which `ohctl` needs no path."""


@method("notes.take")
def take(call: Call, params: NoteParams) -> str | None:
    """The line that `ohctl hook` gives a session, or null. Each fact is given once."""
    daemon, files, agent = call.daemon, params.files, AGENTS[params.agent]
    notes = Notes(
        daemon.catalog, daemon.userdata, params.root_names, params.session_id, call.cancelled
    )
    if files is None:
        facts = notes.at_start(params.project, params.continues)
    else:
        facts = notes.after_edit(files)
        facts = [fact for fact in facts if fact.subject == facts[0].subject]
    if not (facts and notes.give(facts)):
        return None
    ohctl = ohctl_command(agent, {"PATH": params.search_path}, params.ohctl)
    return note_text(facts, agent, params.project, ohctl)
