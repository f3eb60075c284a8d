"""The home that the scenarios work in, and the stopwatch through which they call the product."""

import collections
import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pexpect

from openharness_client.wire.connection import open_socket
from tests.bench.conversations import Source
from tests.support.mcp import Shim
from tests.support.projects import put_on_path
from tests.support.sandbox import wait_until
from tests.support.stand_in import ScriptedProject, edit

REFERENCE = Path(__file__).parents[3] / "docs/commands.md"
COMMANDS = re.findall(r"^## `ohctl (.+)`", REFERENCE.read_text(), re.MULTILINE)
# Alone, these two only print their help.
GROUPS = {"harness", "jobs"}
TASK = f"Go\n{edit('src/0/0.py', 'echo 1 >> src/0/0.py')}"


class Home:
    """A corpus of sessions, and a repository of 200 files for teams and jobs."""

    def __init__(self, sandbox, truth, scratch, rng):
        self.sandbox, self.truth, self.rng = sandbox, truth, rng
        self._vocabulary = Source(rng.randrange(1000))
        put_on_path(sandbox, "codex")
        root = scratch / "app"
        root.mkdir()
        sandbox.git(root, "init", "-q", "-b", "main")
        # A kept home has the stand-in already, which would then not be put on the PATH.
        (sandbox.folder("programs") / "claude").unlink(missing_ok=True)
        self.app = ScriptedProject(sandbox, root)
        sources = {f"src/{n // 50}/{n}.py": f"value = {n}\n" * 150 for n in range(200)}
        self.app.commit(sources | {"Makefile": "test:\n\ttrue\n"})
        sandbox.env["OPENHARNESS_HOOK_TIMEOUT"] = "9"
        sandbox.call("sessions.list")
        wait_until(lambda: not sandbox.call("daemon.status")["indexing"])

    def session(self):
        """A session that edited a file, as `truth.json` has it."""
        return self.rng.choice([one for one in self.truth if one["filesWritten"]])

    def words(self, count):
        return self.rng.sample(re.findall(r"[a-z]{4,}", self._vocabulary.prose(2000)), count)


class Stopwatch:
    def __init__(self, home):
        self.times = collections.defaultdict(list)
        self._sandbox, self._root = home.sandbox, home.app.root

    def command(self, *args, label="", cwd=None, input="", status=0):
        """Run `ohctl` and return what it printed. With a time-out, `subprocess` would poll."""
        with self._timed(_command_name(args), label):
            done = subprocess.run(
                ["ohctl", *map(str, args)],
                env=self._sandbox.env,
                cwd=cwd or self._root,
                input=input,
                capture_output=True,
                text=True,
            )
        assert status in (None, done.returncode), f"{args}: {done.stdout}{done.stderr}"
        return done.stdout

    def json(self, *args, **options):
        return json.loads(self.command(*args, "--json", **options))

    def first_screen(self, *args, shows):
        """Time a command that keeps running, until it shows this text in a terminal."""
        with self._timed(_command_name(args), "first screen"):
            child = pexpect.spawn("ohctl", list(args), env=self._sandbox.env, timeout=60)
            child.expect(shows)
        child.close(force=True)

    def method(self, name, label="", /, **params):
        params = json.loads(json.dumps(params, default=os.fspath))
        with (
            contextlib.closing(open_socket(str(self._sandbox.state_dir))) as connection,
            self._timed(f"socket {name}", label),
        ):
            return connection.request(name, params)

    def tool(self, name, label="", /, *, cwd, **arguments):
        with Shim(self._sandbox, cwd) as shim, self._timed(f"MCP {name}", label):
            result = shim.tool(name, **arguments)
        assert not result.get("isError"), result

    def untimed(self):
        with Shim(self._sandbox) as shim:
            tools = shim.request("tools/list")["result"]["tools"]
        methods = self._sandbox.call("rpc.discover")["methods"]
        offered = {
            *(f"ohctl {name}" for name in COMMANDS if name not in GROUPS),
            *(f"socket {method['name']}" for method in methods),
            *(f"MCP {tool['name']}" for tool in tools),
        }
        return sorted(offered - {name.partition(",")[0] for name in self.times})

    @contextlib.contextmanager
    def _timed(self, name, label):
        began = time.perf_counter()
        yield
        self.times[f"{name}, {label}" if label else name].append(time.perf_counter() - began)


def _command_name(args):
    two_words = " ".join(map(str, args[:2]))
    return f"ohctl {two_words if two_words in COMMANDS else args[0]}"
