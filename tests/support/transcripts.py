"""Writes small session files in each agent's format, one record at a time."""

import hashlib
import itertools
import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from openharness_agents.parsing.zstd import zstd

EPOCH = datetime(2026, 3, 1, tzinfo=UTC)

_ticks = itertools.count()


def next_time():
    """Each call gives a time one second after the last."""
    moment = EPOCH + timedelta(seconds=next(_ticks), milliseconds=250)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def claude_folder(directory):
    return re.sub(r"[^A-Za-z0-9]", "-", str(directory))


class Transcript:
    """`prompt`, `answer`, `tool` and `edit` append at once, and return the transcript."""

    agent: str

    def __init__(self, path, cwd, session_id, ascii_only):
        self.path, self.cwd, self.id = Path(path), str(cwd), session_id
        self.ascii_only = ascii_only
        self.updated = None
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def encode(self, record):
        return json.dumps(record, ensure_ascii=self.ascii_only).encode() + b"\n"

    def add(self, *records):
        return self.add_bytes(b"".join(map(self.encode, records)))

    def add_bytes(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def turn(self):
        return self.prompt("A question").answer("An answer")

    def now(self):
        self.updated = next_time()
        return self.updated

    @property
    def updated_at(self):
        return self.updated[:19] + "Z"


class Claude(Transcript):
    agent = "claude-code"

    def __init__(self, home, cwd, *, id=None, folder=None, root=None, ascii_only=False):
        session_id = id or str(uuid.uuid4())
        folder = Path(root or home / ".claude") / "projects" / (folder or claude_folder(cwd))
        super().__init__(folder / f"{session_id}.jsonl", cwd, session_id, ascii_only)
        self.common = {"sessionId": session_id}

    def subagent(self, name="1a", beside=False):
        child = Claude(Path(), self.cwd, id=name, root=self.path.parents[2])
        folder = self.path.parent if beside else self.path.parent / self.id / "subagents"
        folder.mkdir(parents=True, exist_ok=True)
        child.path = folder / f"agent-{name}.jsonl"
        child.common = {"sessionId": self.id, "agentId": name, "isSidechain": True}
        return child

    def record(self, kind, content, **more):
        message = {"role": kind, "content": content}
        if kind == "assistant":
            message["model"] = "claude-test"
        fields = {"type": kind, "message": message, "timestamp": self.now(), "cwd": self.cwd}
        return {**fields, **self.common, "gitBranch": "main", **more}

    def prompt(self, text):
        return self.add(self.record("user", text))

    def answer(self, text):
        return self.add(self.record("assistant", [{"type": "text", "text": text}]))

    def tool(self, command, output):
        return self._use("Bash", {"command": command}, output, False)

    def edit(self, path, failed=False):
        return self._use("Write", {"file_path": str(path), "content": ""}, "ok", failed)

    def _use(self, name, arguments, output, failed):
        call = f"toolu_{next(_ticks)}"
        use = {"type": "tool_use", "id": call, "name": name, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        return self.add(self.record("assistant", [use]), self.record("user", [result]))


class Codex(Transcript):
    agent = "codex"

    def __init__(self, home, cwd, *, id=None, root=None, ascii_only=False, **header):
        session_id = id or str(uuid.uuid4())
        day = Path(root or home / ".codex") / "sessions/2026/03/01"
        name = f"rollout-2026-03-01T00-00-00-{session_id}.jsonl"
        super().__init__(day / name, cwd, session_id, ascii_only)
        self.add(self.header(session_id, **header))
        context = [{"type": "input_text", "text": "<environment_context>injected words"}]
        self._item(next_time(), type="message", role="user", content=context)

    def header(self, identity, **more):
        payload = {"id": identity, "cwd": self.cwd, "base_instructions": {"text": "boilerplate"}}
        return {"timestamp": next_time(), "type": "session_meta", "payload": payload | more}

    def prompt(self, text):
        content = [{"type": "input_text", "text": text}]
        return self._item(self.now(), type="message", role="user", content=content)

    def answer(self, text):
        content = [{"type": "output_text", "text": text}]
        return self._item(self.now(), type="message", role="assistant", content=content)

    def tool(self, command, output):
        arguments = json.dumps({"cmd": command}, ensure_ascii=self.ascii_only)
        return self._call("function_call", output, name="exec_command", arguments=arguments)

    def edit(self, path, failed=False):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"
        output = "patch rejected" if failed else "Success. Updated the following files:\n"
        return self._call("custom_tool_call", output, name="apply_patch", input=patch)

    def compress(self):
        plain, self.path = self.path, Path(f"{self.path}.zst")
        self.path.write_bytes(zstd.compress(plain.read_bytes()))
        plain.unlink()
        return self

    def decompress(self):
        packed, self.path = self.path, self.path.with_suffix("")
        self.path.write_bytes(zstd.decompress(packed.read_bytes()))
        packed.unlink()
        return self

    def _call(self, kind, output, **fields):
        call = f"call_{next(_ticks)}"
        self._item(self.now(), type=kind, call_id=call, **fields)
        return self._item(self.now(), type=f"{kind}_output", call_id=call, output=output)

    def _item(self, at, **payload):
        return self.add({"timestamp": at, "type": "response_item", "payload": payload})


class Gemini(Transcript):
    """Its folder is named by the slug and has a marker, or with `slug=None` by a hash."""

    agent = "gemini-cli"
    suffix = ".jsonl"

    def __init__(self, home, cwd, *, id=None, slug="", root=None, ascii_only=False):
        session_id = id or str(uuid.uuid4())
        digest = hashlib.sha256(str(cwd).encode()).hexdigest()
        name = digest if slug is None else slug or f"app-{digest[:6]}"
        folder = Path(root or home / ".gemini") / "tmp" / name
        path = folder / "chats" / f"session-2026-03-01T00-00-{session_id[:8]}{self.suffix}"
        super().__init__(path, cwd, session_id, ascii_only)
        if slug is not None and not (folder / ".project_root").exists():
            (folder / ".project_root").write_text(self.cwd)
        self.add({"sessionId": session_id, "projectHash": digest, "startTime": next_time()})

    def message(self, kind, content, **more):
        self.last_id = f"m{next(_ticks)}"
        return {
            "id": self.last_id,
            "timestamp": self.now(),
            "type": kind,
            "content": content,
        } | more

    def prompt(self, text):
        return self.add(self.message("user", [{"text": text}]))

    def answer(self, text):
        return self.add(self.message("gemini", text, model="gemini-test"))

    def tool(self, command, output):
        return self._call("run_shell_command", {"command": command}, output, "success")

    def edit(self, path, failed=False):
        status = "error" if failed else "success"
        return self._call("write_file", {"file_path": str(path)}, "ok", status)

    def _call(self, name, arguments, output, status):
        result = [{"functionResponse": {"response": {"output": output}}}]
        call = {"name": name, "args": arguments, "result": result, "status": status}
        return self.add(
            self.message("gemini", "", toolCalls=[call | {"description": "boilerplate"}])
        )


class OldGemini(Gemini):
    """The older format: one JSON object, which is rewritten whole."""

    suffix = ".json"
    document = None

    def add(self, *records):
        for record in records:
            if self.document is None:
                self.document = {**record, "messages": []}
            else:
                self.document["messages"].append(record)
        self.path.write_text(json.dumps(self.document, indent=2, ensure_ascii=self.ascii_only))
        return self


WRITERS = (Claude, Codex, Gemini, OldGemini)


def ids(sessions):
    return [session["sessionId"] for session in sessions]
