"""What is particular to Pi's sessions: the tree, forks, scripts and chosen folders."""

import json
import random
import shutil
from pathlib import Path

import pytest

from openharness_agents.pi import errors
from openharness_agents.pi.reader import PiReader
from tests.support.recordings import Recording
from tests.support.sandbox import Sandbox

TREE = "/home/dev/work/tree"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("pi"))
    yield Recording(sandbox, "pi")
    sandbox.close()


def titled(recording, title):
    return next(one for one in recording.sessions if one["title"] == title)


def prompts(sandbox, *words):
    shown = sandbox.json("show", *words)
    return [entry["text"].splitlines()[0] for entry in shown if entry["kind"] == "prompt"]


def test_each_ending_has_its_state(recorded):
    expected = {one["path"]: one["state"] for one in recorded.sessions}

    assert {one["path"]: one["state"] for one in recorded.listed()} == expected
    assert set(expected.values()) == {"finished", "failed", "limited", "interrupted"}


def test_an_abandoned_branch_is_not_shown_but_its_edits_count(recorded):
    sandbox, session = recorded.sandbox, titled(recorded, "Lexer")

    assert prompts(sandbox, session["path"]) == ["Start the lexer", "Try regexes", "Polish it"]
    assert prompts(sandbox, session["path"], "--turn", "-1") == ["Polish it"]
    brief = sandbox.ohctl("brief", session["path"]).stdout
    assert "- table.py" in brief and "Try a table" not in brief and "Turn Context" in brief


def test_a_fork_counts_only_what_it_did_itself(recorded):
    def output_of(title):
        session = titled(recorded, title)["sessionId"]
        return recorded.sandbox.json("session", session)["usage"]["outputTokens"]

    # Four turns of two calls, the summary of a branch, and a compaction in two calls.
    assert output_of("Lexer") == 20 * (8 + 1 + 2)
    assert output_of("Lexer, again") == 20 * 2
    editors = recorded.listed(file=f"{TREE}/lexer.py", project=TREE)
    assert [one["title"] for one in editors] == ["Lexer"]


def test_a_skill_is_its_command_and_a_script_tells_its_edits_and_commits(recorded):
    path = titled(recorded, "Lexer, again")["path"]

    brief = recorded.sandbox.ohctl("brief", path).stdout

    assert prompts(recorded.sandbox, path)[-1] == "/skill:tidy the fork"
    assert "- script.py" in brief and "b9544d4 Tidy" in brief
    assert "Sort the imports" not in brief


def standing(records):
    reader = PiReader("/s.jsonl", {"prompt"})
    every = list(reader.entries((one, (line, 0, 0), b"") for line, one in enumerate(records)))
    return [entry.text for entry in every if reader.stands(entry)]


def said(name, parent, text=None):
    message = {"role": "user", "content": text or name}
    return {"type": "message", "id": name, "parentId": parent, "message": message}


HEADER = {"type": "session", "id": "s", "cwd": "/p", "timestamp": "2026-01-01T00:00:00.000Z"}


def test_in_any_tree_the_way_to_the_last_record_stands():
    chance = random.Random(3)
    for _ in range(200):
        parents = {}
        for number in range(chance.randint(1, 30)):
            parents[str(number)] = chance.choice([None, *parents, *list(parents)[-1:] * 9])
        way = [list(parents)[-1]]
        while parents[way[0]]:
            way.insert(0, parents[way[0]])

        assert standing([HEADER, *(said(*pair) for pair in parents.items())]) == way


def test_a_lost_line_does_not_cut_off_what_came_before():
    assert standing([HEADER, said("a", None), said("c", "lost")]) == ["a", "c"]


def test_the_first_version_has_no_ids():
    old = [{"type": "message", "message": {"role": "user", "content": text}} for text in "ab"]
    assert standing([HEADER, *old]) == ["a", "b"]


def test_an_attached_file_is_not_part_of_the_prompt():
    text = '<file name="/p/a.txt">\nIts text\n</file>\nExplain it'
    assert standing([HEADER, said("a", None, text)]) == ["Explain it"]


@pytest.mark.parametrize(
    ("text", "is_limit", "is_login"),
    [
        ('429 {"type":"error","error":{"type":"rate_limit_error"}}', True, False),
        ("OpenAI API error (429): slow down", True, False),
        ("You have hit your ChatGPT usage limit (plus plan). Try again in ~9 min.", True, False),
        ('400: {"message":"no rate_limit.py at line 429"}', False, False),
        ('401: {"message":"bad key"}', False, True),
        ("Connection error in auth.py, line 401", False, False),
    ],
)
def test_a_limit_and_a_missing_login_are_told_from_other_errors(text, is_limit, is_login):
    assert (errors.is_limit(text), errors.is_login(text)) == (is_limit, is_login)
    assert errors.resets_at(text, 100) == (640 if "~9" in text else None)


@pytest.mark.parametrize("by", ["variable", "setting"])
def test_a_chosen_folder_is_read_and_only_its_sessions(sandbox, recorded, by):
    folder, home = sandbox.folder("kept"), sandbox.home / ".pi/agent"
    home.mkdir(parents=True)
    if by == "variable":
        sandbox.env["PI_CODING_AGENT_SESSION_DIR"] = str(folder)
    assert sandbox.call("sessions.list") == []
    if by == "setting":
        text = json.dumps({"sessionDir": "~/work/kept"}, indent=2)
        (home / "settings.json").write_text(text, "utf-8-sig", newline="\r\n")

    path = shutil.copy(titled(recorded, "Lexer")["path"], folder)
    other = shutil.copy(recorded.sessions[0]["path"], folder / "private.jsonl")

    assert [one["path"] for one in sandbox.call("sessions.list")] == [path]
    assert prompts(sandbox, path)
    assert "own store" in sandbox.ohctl("show", other, check=False).stderr
    Path(path).unlink()
    assert sandbox.call("sessions.list") == []


@pytest.mark.slow
@pytest.mark.parametrize("text", ["{", "[]", '{"sessionDir": 3}', '{"sessionDir": "\\u0000"}'])
def test_damaged_settings_cost_no_session(sandbox, text):
    recording = Recording(sandbox, "pi")
    (sandbox.home / ".pi/agent/settings.json").write_text(text)

    assert len(recording.listed()) == len(recording.sessions)


@pytest.mark.slow
def test_doctor_names_a_file_in_an_unknown_format(sandbox):
    recording = Recording(sandbox, "pi")
    path = Path(recording.sessions[0]["path"])
    path.write_text('{"kind": "header", "v": 9}\n{"kind": "said"}\n')

    assert len(recording.listed()) == len(recording.sessions) - 1
    assert path.name in sandbox.ohctl("doctor", "--json", check=False).stdout
