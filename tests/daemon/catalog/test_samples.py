"""The whole product against files that the real CLIs wrote."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.samples import EXPECTED, LISTED, MY_APP
from tests.support.transcripts import ids


def by_path(samples, sessions):
    return {str(Path(one["path"]).relative_to(samples.home)): one for one in sessions}


def session_of(samples, entry):
    found = samples.call("sessions.list", project=entry["cwd"], subagents=True, limit=0)
    return by_path(samples, found)[entry["path"]]


@pytest.mark.parametrize("cwd", sorted({entry["cwd"] for entry in EXPECTED}))
def test_each_directory_lists_exactly_its_sessions_newest_first(samples, cwd):
    found = samples.json("sessions", "--project", cwd, "--scope", "exact", "--subagents")
    wanted = [entry for entry in LISTED if entry["cwd"] == cwd]
    wanted.sort(key=lambda entry: entry["lastMessageAt"], reverse=True)

    assert list(by_path(samples, found)) == [entry["path"] for entry in wanted]
    for session, entry in zip(found, wanted, strict=True):
        assert session["updatedAt"] == entry["lastMessageAt"][:19] + "Z"
        assert entry["sessionId"] in (session["sessionId"], session["parentSessionId"])
        for field in ("agent", "cwd", "subagent", "title"):
            assert session[field] == entry[field]


def test_every_field_of_a_session(samples):
    session = samples.call("sessions.get", sessionId="fcc80591", project=MY_APP, outline=False)
    path = samples.home / ".claude/projects/-home-dev-work-my-app" / f"{session['sessionId']}.jsonl"

    assert session == {
        "agent": "claude-code",
        "path": str(path),
        "format": "jsonl",
        "updatedAt": "2026-12-25T19:43:20Z",
        "matchedProject": MY_APP,
        "matchedBy": "directory-name",
        "relation": "exact",
        "sessionId": "fcc80591-1239-4d1b-b92b-ff72e53bb8bc",
        "cwd": MY_APP,
        "startedAt": "2026-12-25T19:43:20Z",
        "title": "Login work",
        "gitBranch": "main",
        "model": "claude-opus-5-6",
        "messages": 4,
        "sizeBytes": 19525,
        "subagent": False,
        "parentSessionId": None,
        "continues": None,
        "continuedBy": None,
        "archived": False,
        "jobId": None,
        "state": "finished",
        "resetsAt": None,
    }


def test_forks_archives_and_compressed_files_say_so(samples):
    fork, archived, packed = (
        samples.call("sessions.get", sessionId=f"01a2aebb-{part}")
        for part in ("2b04", "8b81", "60cb")
    )

    assert not fork["subagent"]
    assert fork["forkedFromPath"].endswith("01a2aebb-009c-7930-9ce1-dc5c34683053.jsonl")
    assert archived["archived"]
    assert (packed["format"], packed["readHint"]) == ("jsonl.zst", f"zstd -dc {packed['path']}")


@pytest.mark.parametrize(
    "entry", [one for one in LISTED if one["filesWritten"]], ids=lambda one: one["path"][-20:]
)
def test_a_written_file_finds_its_session_or_the_parent(samples, entry):
    session = session_of(samples, entry)
    for path in entry["filesWritten"]:
        found = samples.call("sessions.list", file=path)
        assert (session["parentSessionId"] or session["sessionId"]) in ids(found)


def test_outlines_name_the_written_files_and_no_failed_edit(samples):
    for entry in LISTED:
        outline = samples.call(
            "sessions.outline", sessionId=session_of(samples, entry)["sessionId"]
        )
        assert [file["path"] for file in outline["filesWritten"]] == entry["filesWritten"]


def test_a_compacted_session_has_only_its_real_prompts(samples):
    outline = samples.call("sessions.outline", sessionId="f76db902")

    assert [turn["line"] for turn in outline["turns"]] == [4, 29]
    assert (outline["lastAnswer"]["line"], outline["lastCompaction"]["line"]) == (35, 48)


@pytest.mark.parametrize("prefix", ["215a4234", "724fbd2d"])
def test_the_read_hint_prints_the_last_answer(samples, prefix):
    outline = samples.call("sessions.outline", sessionId=prefix)
    command = outline["readHint"].partition("with: ")[2]
    for name, value in outline["lastAnswer"].items():
        command = command.replace(name.upper(), str(value))

    record = json.loads(subprocess.check_output(["sh", "-c", command], env=samples.env))

    assert record["content"].startswith("I added")


def test_a_hash_stays_unknown_until_a_project_reveals_it(samples):
    assert samples.call("sessions.get", sessionId="215a4234")["cwd"] is None


def test_no_sample_is_reported_as_a_problem(samples):
    assert samples.call("daemon.diagnose") == []
