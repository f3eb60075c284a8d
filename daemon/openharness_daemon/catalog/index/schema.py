"""The catalog's tables, and the rows that queries get from them."""

import collections
import marshal
from typing import TYPE_CHECKING, NamedTuple

from openharness_agents.contract.reading.summary import Origin, Summary
from openharness_daemon.catalog.changes.nodes import stable_id
from openharness_daemon.process import own_code

# These fields of a summary have tables of their own. Each other field is a column of `sessions`.
IN_OTHER_TABLES = ("origin", "files_written", "edit_times", "commits", "earlier_calls", "calls")
FACTS = tuple(name for name in Summary._fields if name not in IN_OTHER_TABLES)
# These columns hold no number or text, so they are marshalled. Few queries look at them.
MARSHALLED = ("branches", "branches_left", "first_prompt", "inherited", "question")
KEYS = ("id", "root", "workdir", "identity", "path", "size")

SCHEMA = f"""
CREATE TABLE roots (id INTEGER PRIMARY KEY, path BLOB NOT NULL);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, root INTEGER NOT NULL, signature INTEGER NOT NULL,
    path TEXT NOT NULL, problem_kind TEXT, problem TEXT,
    skipped INTEGER NOT NULL  -- how many of its records were damaged or not understood
);
CREATE INDEX files_with_skipped_records ON files (root, skipped) WHERE skipped > 0;
CREATE INDEX files_with_problems ON files (root) WHERE problem IS NOT NULL;
CREATE TABLE checkpoints (file INTEGER PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE workdirs (id INTEGER PRIMARY KEY, {", ".join(Origin._fields)});
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,  -- the id of its file
    root INTEGER NOT NULL, workdir INTEGER NOT NULL,
    identity INTEGER NOT NULL,  -- shared by the copies of one session
    path TEXT NOT NULL, size INTEGER NOT NULL,
    segment TEXT NOT NULL,  -- orders the files that one session is spread over
    is_copied INTEGER NOT NULL,  -- there is or was another copy
    predecessor TEXT,  -- the key of the session that it continues
    {", ".join(FACTS)}
);
CREATE INDEX sessions_by_project ON sessions (workdir, subagent, updated);
CREATE INDEX sessions_by_time ON sessions (updated);
CREATE INDEX sessions_by_identity ON sessions (identity);
CREATE INDEX sessions_by_id ON sessions (session_id);
CREATE INDEX sessions_by_parent ON sessions (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX sessions_by_predecessor ON sessions (predecessor) WHERE predecessor IS NOT NULL;
CREATE INDEX sessions_by_plan ON sessions (open_plan) WHERE open_plan IS NOT NULL;
CREATE TABLE edits (session INTEGER PRIMARY KEY, paths BLOB, times BLOB);  -- NUL around each path
CREATE TABLE commits (
    session INTEGER, id TEXT, subject_checksum INTEGER, at INTEGER, PRIMARY KEY (session, id)
) WITHOUT ROWID;
CREATE INDEX commits_by_subject ON commits (subject_checksum);
-- This table repeats a few columns of the session, since a join would double the time of a report.
CREATE TABLE usage (id INTEGER PRIMARY KEY, root, workdir, session_id, parent_id, keys, sums);
CREATE TABLE conversations (session INTEGER PRIMARY KEY, ranges BLOB NOT NULL);
CREATE TABLE calls (session INTEGER PRIMARY KEY, details BLOB NOT NULL);
"""
# Any change of our code rebuilds the catalog, since checkpoints are pickled readers.
FORMAT = stable_id(str(own_code.digest()), SCHEMA) & 0x7FFFFFFF


# A row has the `KEYS` and the `FACTS` of a session. Only the type checker takes it for a summary.
if TYPE_CHECKING:

    class Row(Summary):
        id: int
        root: int
        workdir: int
        identity: int
        path: str
        size: int
else:

    class Row(collections.namedtuple("Row", KEYS + FACTS)):
        __slots__ = ()

        def __hash__(self):
            return self.id

    def _unmarshalling(field):
        return property(lambda row: (blob := field.__get__(row)) and marshal.loads(blob))

    for _name in MARSHALLED:
        setattr(Row, _name, _unmarshalling(getattr(Row, _name)))


class SessionUsage(NamedTuple):
    """What adding up tokens needs to know of one session file."""

    id: int
    root: int
    workdir: int
    session_id: str
    parent_id: str | None
    keys: bytes
    """The hashes of its model calls' ids."""
    sums: bytes
    """Its marshalled sums of tokens."""
