"""A project with a team, whose teammates' roles are scripts for the mock models."""

import json
import os
import shutil
import subprocess

import psutil

from tests.support.sandbox import wait_until
from tests.support.working_tree import files_of, git_state, script, write

MANIFEST = ".moai/harness/manifest.json"
PARALLEL = {"isolation": "worktree_optional"}


def mate(name, *lines, **fields):
    """A teammate for a manifest, whose role is these lines of script."""
    return {"name": name, "role": "\n".join(lines) or "Do nothing", "allow": ["sh"], **fields}


def put(path, text):
    """Script lines that replace a file with the agent's own edit tool."""
    content = text.removesuffix("\n").replace("\n", "\\n")
    return f"@read {path}\n@write {path} {content}"


class Project:
    def __init__(self, sandbox, root=None):
        self.sandbox, self.root = sandbox, root or sandbox.repo("app")
        sandbox.link_code()
        self.gates = sandbox.folder("gates")
        write(self.gates, {"wait.sh": 'until [ -e "$1" ]; do sleep 0.05; done\n'})

    def team(self, *teammates, plan=(), sync=(), **fields):
        """`sync=None` leaves the phase out, so that manager-docs runs."""
        phases = {"plan": plan, "run": teammates, "sync": sync}
        manifest = {
            "spec_id": "HARNESS-TEST-001",
            "name": "Test team",
            "version": "1.0.0",
            "created_at": "2026-07-01T10:00:00Z",
            "worktree_isolation": "L1_optional",
            "phases": [
                {"name": name, "teammates": list(members)}
                for name, members in phases.items()
                if members is not None
            ],
        }
        self.write({MANIFEST: json.dumps(manifest | fields)})

    def write(self, files):
        write(self.root, files)

    def read(self, path):
        return (self.root / path).read_text()

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "Files")

    def git(self, *args):
        return self.sandbox.git(self.root, *args)

    def stored(self, job, *args):
        """Run git in the store that has the job's snapshots."""
        return self.sandbox.git(job["store"], *args)

    def everything(self):
        """Each byte of the tree and of its repository."""
        return self.files(), files_of(self.root / ".git")

    def files(self):
        return files_of(self.root)

    def git_state(self):
        return git_state(self.sandbox, self.root)

    def ohctl(self, *args, **options):
        return self.sandbox.ohctl(*args, cwd=self.root, **options)

    def json(self, *args, **options):
        done = self.ohctl(*args, "--json", check=False, **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def start(self, *flags, **options):
        return self.json("run", "--yes", "--task", "The task", *flags, **options)["id"]

    def run(self, *flags, **options):
        return self.wait(self.start(*flags, **options))

    def resume(self, job_id, *flags):
        return self.json("jobs", "resume", job_id, "--wait", *flags)

    def get(self, job_id):
        return self.sandbox.call("jobs.get", jobId=job_id)

    def wait(self, job_id):
        return self.sandbox.call("jobs.wait", jobId=job_id, timeout=200)

    def log(self, job_id):
        return self.sandbox.call("jobs.logs", jobId=job_id)

    def refusal(self, *args, **options):
        """The message of a command that must fail."""
        done = self.ohctl(*args, check=False, **options)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def gate(self, name="gate"):
        """A script line that holds the teammate until `open` is called."""
        return f"@shell sh {self.gates}/wait.sh {self.gates / name}"

    def open(self, name="gate"):
        (self.gates / name).touch()

    def reach_gate(self, job_id, count=1):
        """Wait until the job's log shows this many shell commands.

        A CLI reports a command before it runs it, and maybe before it has written its session.
        """

        def reached():
            shells = ("uses Bash", "uses bash", "uses shell", "uses run_shell_command")
            job = self.get(job_id)
            assert job["state"] in ("queued", "running"), job
            return sum(entry["message"].startswith(shells) for entry in self.log(job_id)) >= count

        wait_until(reached)

    def reach_log(self, job_id, start):
        wait_until(lambda: any(entry["message"].startswith(start) for entry in self.log(job_id)))

    def program(self, name, source):
        """Return an environment in which this shell script stands in for the program, $REAL."""
        folder = self.sandbox.folder("programs")
        real = shutil.which(name, path=self.sandbox.env["PATH"])
        script(folder / name, f"REAL={real}\n{source}")
        return {"PATH": f"{folder}{os.pathsep}{self.sandbox.env['PATH']}"}

    def assert_nothing_left(self):
        assert self.git("worktree", "list", "--porcelain").count("worktree ") == 1
        assert not list(self.root.glob(".git/worktrees/*"))
        assert not self.git("for-each-ref", "refs/openharness")
        assert not list(self.root.rglob(".oh-*"))
        assert not list(self.sandbox.state_dir.glob("jobs/*"))
        assert self.processes() == []

    def processes(self):
        """The commands that run with this sandbox's home, except the daemon and its workers."""
        found = []
        for process in psutil.process_iter(["environ", "cmdline"]):
            command = subprocess.list2cmdline(process.info["cmdline"] or [])
            home = (process.info["environ"] or {}).get("HOME")
            if home == str(self.sandbox.home) and command and "openharness_daemon" not in command:
                found.append(command)
        return found


def by_name(job):
    return {teammate["name"]: teammate for teammate in job["teammates"]}


def states(job):
    return {teammate["name"]: teammate["state"] for teammate in job["teammates"]}
