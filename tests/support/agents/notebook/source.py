"""`notes.db`, with a row per session in `chats` and a row per message in `notes`."""

import orjson

from openharness_agents.sources.database import DatabaseSource

from .reader import NotebookReader


class NotebookSource(DatabaseSource):
    reader = NotebookReader
    top_names = ("notes.db",)

    def versions_in(self, db):
        return dict(db.execute("SELECT id, revision FROM chats"))

    def rows(self, db, session_id):
        chat = "SELECT directory, title FROM chats WHERE id = ?"
        for directory, title in db.execute(chat, (session_id,)):
            yield {"id": session_id, "directory": directory, "title": title}
        notes = "SELECT at, data FROM notes WHERE chat = ? ORDER BY rowid"
        for at, data in db.execute(notes, (session_id,)):
            yield {"at": at, "note": orjson.Fragment(data)}


SOURCE = NotebookSource()
