"""OpenCode's recorded databases, and ways to read and change them."""

from typing import NamedTuple

import pytest

APP = "/home/dev/work/my-app"


class Version(NamedTuple):
    samples: str
    sessions: str  # the names of its tables
    messages: str


VERSIONS = {
    1: Version("opencode-1", "session", "message"),
    2: Version("opencode", "session_v2", "session_message"),
}
in_both = pytest.mark.parametrize("version", VERSIONS, scope="module")
in_version_1 = pytest.mark.parametrize("version", [1], scope="module")
in_version_2 = pytest.mark.parametrize("version", [2], scope="module")


def change(store, version, statement, *values):
    with store.writer() as db:
        db.execute(statement.format_map(VERSIONS[version]._asdict()), values or None)


def entries(recording, opening, *kinds):
    """The entries of these kinds, in the session whose first prompt has this opening."""
    for session in recording.main:
        reader = recording.source.reader(session["path"], {"prompt", *kinds})
        first, *others = reader.entries(recording.source.records(session["path"]))
        if first.text.startswith(opening):
            assert reader.misread == 0
            return [entry for entry in others if entry.kind in kinds]
    raise LookupError(opening)


def editor_of(recording, name):
    return next(one for one in recording.sessions if f"{APP}/{name}" in one["filesWritten"])


def brief_of(recording, session):
    return recording.sandbox.ohctl("brief", session["path"]).stdout


def prompts(recording, session):
    shown = recording.sandbox.json("show", session["path"])
    return [entry["text"].splitlines()[0] for entry in shown if entry["kind"] == "prompt"]
