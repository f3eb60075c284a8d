"""What a brief says of the repository as it is now, and what git may not do for that."""

import os

import psutil
import pytest

from openharness_client.handoff import repository
from tests.client.handoff.briefs import brief, section
from tests.support.sandbox import wait_until
from tests.support.transcripts import EPOCH, Claude

BEFORE = (EPOCH.timestamp() - 60,) * 2


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(repository, "SECONDS", 60)


def now(transcript):
    return section(brief(transcript.path), "The repository now")


def test_it_tells_what_is_uncommitted_and_what_happened_since(sandbox, patient):
    app = sandbox.folder("app")
    sandbox.env["GIT_COMMITTER_DATE"] = f"{int(BEFORE[0])} +0000"
    sandbox.repo("app")
    del sandbox.env["GIT_COMMITTER_DATE"]
    transcript = Claude(sandbox.home, app).prompt("Go")
    assert now(transcript) == "- On branch main, with nothing uncommitted.\n"
    for name in ("kept.py", "changed.py", "gone.py"):
        transcript.edit(app / name)
    for name in ("kept.py", "changed.py", "README.md"):
        (app / name).write_text("new")
    os.utime(app / "kept.py", BEFORE)
    sandbox.git(app, "checkout", "-qb", "side")
    sandbox.git(app, "add", "changed.py")
    sandbox.git(app, "commit", "-qm", "Later work")

    assert now(transcript) == (
        "- On branch side.\n- Uncommitted (2):\n  - M README.md\n  - ?? kept.py\n"
        f"- Commits made since (1):\n  - {sandbox.git(app, 'log', '-1', '--format=%h %s')}\n"
        "- Its files that have changed or gone since (2):\n  - changed.py\n  - gone.py\n"
    )


def test_a_file_that_a_shell_command_changed_counts_as_edited_after_a_check(sandbox, patient):
    app = sandbox.repo("app")
    transcript = Claude(sandbox.home, sandbox.folder("app/src")).prompt("Go")
    transcript.tool("pytest", "2 passed in 0.01s")
    (app / "README.md").write_text("changed before the check")
    os.utime(app / "README.md", BEFORE)
    assert "files edited after it: none" in brief(transcript.path)

    transcript.tool("sed -i s/a/b/ ../README.md", "")
    (app / "README.md").write_text("changed after it")
    assert "files edited after it: 1" in brief(transcript.path)

    transcript.edit(app / "README.md")
    assert "files edited after it: 1" in brief(transcript.path)


@pytest.mark.parametrize(
    "key",
    ["core.fsmonitor", "filter.a.b.clean", "filter.a.b.process", "filter.c=d.clean", "gpg.program"],
)
@pytest.mark.parametrize("place", [".", "module"])
def test_git_runs_no_program_of_the_config_and_writes_nothing(sandbox, patient, key, place):
    app, module = sandbox.repo("app"), sandbox.repo("app/module")
    sandbox.git(app, "add", "module")
    ran, program = sandbox.home / "ran", sandbox.home / "program"
    program.write_text(f"#!/bin/sh\ntouch {ran}\nexit 1\n")
    program.chmod(0o755)
    commit = sandbox.git(app, "cat-file", "commit", "HEAD")
    signed = commit.replace("\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n\n")
    made = sandbox.run("git", "hash-object", "-wt", "commit", "--stdin", input=signed, cwd=app)
    sandbox.git(app, "update-ref", "HEAD", made.stdout.strip())
    for folder in (app, module):
        name = key.partition(".")[2].rpartition(".")[0]
        (folder / ".git/info/attributes").write_text(f"* filter={name}\n")
        (folder / ".git/hooks/post-index-change").symlink_to(program)
        os.utime(folder / "README.md", BEFORE)
    sandbox.git(app / place, "config", "log.showSignature", "true")
    sandbox.git(app / place, "config", key, program)
    before = {path: path.lstat().st_mtime_ns for path in app.rglob("*")}

    text = now(Claude(sandbox.home, app).turn())

    assert not ran.exists()
    assert {path: path.lstat().st_mtime_ns for path in app.rglob("*")} == before
    assert ("cannot be switched off" if "=" in key and place == "." else "A module") in text
    # The trap works: git as people run it does start the program.
    for folder in (app, module):
        (folder / ".git/hooks/post-index-change").unlink()
    sandbox.run("sh", "-c", "git status; git log", cwd=app / place, check=False)
    assert ran.exists() or (key, place) == ("gpg.program", "module")


def test_a_directory_that_is_gone_or_no_repository_costs_only_that_part(sandbox, patient):
    assert now(Claude(sandbox.home, "/gone").turn()) == "- The directory is gone.\n"
    assert now(Claude(sandbox.home, sandbox.folder("a")).turn()) == "- It is no git repository.\n"


@pytest.mark.slow
def test_a_git_that_hangs_is_ended(sandbox):
    app = sandbox.repo("app")
    (app / ".git/index").unlink()
    os.mkfifo(app / ".git/index")

    text = brief(Claude(sandbox.home, app).turn().path)

    assert "An answer" in text
    assert section(text, "The repository now") == "- It could not be read within 2 s.\n"
    wait_until(lambda: "git" not in [child.name() for child in psutil.Process().children()])


def test_many_uncommitted_files_are_counted_and_cut(sandbox, patient):
    app = sandbox.repo("app")
    for number in range(3000):
        (app / f"file-{number}").touch()

    text = now(Claude(sandbox.home, app).turn())

    assert "- Uncommitted (3,000):\n" in text
    assert text.endswith("[the rest is left out: ask git]\n")
