from openharness_agents.contract.reading.fields import absolute_or_none, edited_paths, parse_time
from openharness_agents.contract.reading.reader import Reader


class NotebookReader(Reader):
    def read(self, record):
        if "note" not in record:
            self.recognised, self.session_id, self.title = True, record["id"], record["title"]
            self.cwd = absolute_or_none(record["directory"])
            return
        note = record["note"]
        self.saw_message(parse_time(record["at"]))
        if "asked" in note:
            self.saw_prompt(note["asked"])
        else:
            self.saw_answer(note["answered"])
            self.saw_end("finished")
        for path in edited_paths(self.cwd, note.get("wrote")):
            self.saw_edit(path, self.span)
