"""`notes.db`, with a row per session in `chats` and a row per message in `notes`."""

import orjson

from openharness_agents.sources.database import DatabaseSource, Listing

from .reader import NotebookReader


class NotebookSource(DatabaseSource):
    reader = NotebookReader
    top_names = ("notes.db",)

    def listing_in(self, db):
        return Listing(dict(db.execute("SELECT id, revision FROM chats")))

    def header(self, db, session_id):
        chat = db.execute("SELECT directory, title FROM chats WHERE id = ?", (session_id,)).get
        return chat and {"id": session_id, "directory": chat[0], "title": chat[1]}

    def rows(self, db, header, after):
        notes = "SELECT rowid, at, data FROM notes WHERE chat = ? AND rowid > ? ORDER BY rowid"
        for number, at, data in db.execute(notes, (header["id"], *(after or [0]))):
            yield (number,), {"at": at, "note": orjson.Fragment(data)}


SOURCE = NotebookSource()
