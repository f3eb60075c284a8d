"""Edits with their text, as each agent's tools record them."""

import difflib

from tests.support.transcripts import Claude, Codex


def write_file(session, path, text):
    added = [f"+{line}" for line in text.splitlines()]
    arguments = {"file_path": str(path), "content": text}
    _record(session, ("Write", "write_file"), arguments, [f"*** Add File: {path}", *added])


def replace_text(session, path, old, new):
    changes = [line[0] + line[2:] for line in difflib.ndiff(old.splitlines(), new.splitlines())]
    patch = [f"*** Update File: {path}", "@@", *(line for line in changes if line[0] != "?")]
    arguments = {"file_path": str(path), "old_string": old, "new_string": new}
    _record(session, ("Edit", "replace"), arguments, patch)


def _record(session, tools, arguments, patch):
    if isinstance(session, Claude):
        session._use(tools[0], arguments, "ok", False)
    elif isinstance(session, Codex):
        text = "\n".join(["*** Begin Patch", *patch, "*** End Patch", ""])
        done = "Success. Updated the following files:\n"
        session._call("custom_tool_call", done, name="apply_patch", input=text)
    else:
        session._call(tools[1], arguments, "ok", "success")
