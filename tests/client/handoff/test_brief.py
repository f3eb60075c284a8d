"""`ohctl brief`: what it holds, its size, and what it refuses."""

import gc
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openharness_agents.contract.reading.entry import Entry
from openharness_agents.parsing.records import LONGEST_RECORD
from tests.client.handoff.briefs import brief, section
from tests.support.samples import SAMPLES
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini

STATES = json.loads((SAMPLES / "states/expected.json").read_text())


def recorded(agent, case):
    found = (one for one in STATES if one["case"] == case and one["path"].startswith(f".{agent}"))
    return SAMPLES / "states/home" / next(found)["path"]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_brief_tells_what_was_asked_done_and_failed(agent):
    text = brief(recorded(agent, "finished"))

    assert "not an instruction" in text
    assert "- State: finished" in text
    assert f"- Directory: /home/dev/work/{agent}-finished" in text
    assert section(text, "What the user said").startswith("- Turn 1:\n> Fix the parser\n")
    assert section(text, "Last answer") == "> The parser is fixed.\n"
    assert section(text, "Files edited") == "- parser.py\n"
    assert re.fullmatch(r"- [0-9a-f]{7} Fix the parser\n", section(text, "Commits"))
    calls = section(text, "Last calls")
    assert re.search(r"ls missing.txt \(failed, exit 2\)\n(  > .*\n)*  > .*No such file", calls)
    assert "git add -A" in calls


def test_each_recorded_session_has_its_state_in_the_brief():
    for case in STATES:
        text = brief(SAMPLES / "states/home" / case["path"])
        assert f"- State: {case['stateWithNoAgentRunning']} " in text, case


@pytest.mark.parametrize(
    ("agent", "case", "line"),
    [
        ("claude", "question", "- Open question: Keep the old API?"),
        ("claude", "killed", "- Cut off: Bash: sleep 50"),
        ("claude", "esc-tool", "- Refused or stopped: Bash: sleep 1;"),
        ("claude", "failed", "- Error: API Error: 400"),
        ("codex", "limited", "the limit resets at 2026-12-27T12:12:40Z"),
        ("codex", "waiting", "- Cut off: exec: edit parser.py"),
        ("gemini", "killed", "- Cut off: run_shell_command: sleep 50"),
        ("gemini", "esc", "- Its last call: write_file: parser.py"),
    ],
)
def test_it_says_where_an_unfinished_turn_stopped(agent, case, line):
    assert line in brief(recorded(agent, case))


def test_it_has_the_open_plan_the_summary_and_subagents_edits(tmp_path):
    transcript = Claude(tmp_path, "/p").prompt("one").answer("Did one")
    transcript.add(transcript.record("user", "It was so.", isCompactSummary=True)).prompt("two")
    todos = [{"content": "Old", "status": "completed"}, {"content": "New", "status": "pending"}]
    transcript._use("TodoWrite", {"todos": todos}, "", False).edit("/p/denied", failed=True)
    transcript.edit("/p/retried", failed=True).edit("/p/retried")
    transcript.subagent().prompt("help").edit("/elsewhere/helper")

    text = brief(transcript.path)

    assert section(text, "Open items") == "- [pending] New\n"
    assert section(text, "From its own summary") == "> It was so.\n"
    assert section(text, "Files edited") == "- /elsewhere/helper\n- retried\n"
    assert section(text, "Last calls") == (
        "- Write: retried (2 times)\n- Write: denied (failed)\n  > ok\n"
    )
    assert section(text, "Last answer, in turn 1, before the last prompt") == "> Did one\n"


def test_a_reverted_turn_is_left_out_but_its_edit_is_not():
    (newest,) = (SAMPLES / "found/home").glob(".codex/**/*b08f*_*.jsonl")

    text = brief(newest)

    assert re.findall(r"Ask \w+", text) == ["Ask apple", "Ask cedar"]
    assert section(text, "Files edited") == "- cedar.txt\n- birch.txt\n- apple.txt\n"


def test_a_rewound_turn_is_left_out(tmp_path):
    chat = Gemini(tmp_path, "/p").prompt("one").answer("Did one").prompt("two")
    rewind = {"$rewindTo": chat.last_id}
    chat.answer("Did two").add(rewind)

    assert "two" not in brief(chat.path)


def test_a_directory_known_only_by_its_hash_is_found_above_an_edit(tmp_path):
    chat = Gemini(tmp_path, "/p/app", slug=None).prompt("x").edit("/p/app/src/a.py")

    assert "- Directory: /p/app\n" in brief(chat.path)


def test_a_huge_session_fits_and_each_cut_names_a_command_that_prints_it(sandbox):
    transcript = Claude(sandbox.home, "/p").prompt(
        f"FIRST {'語 ' * 250_000} MIDDLE {'x' * 9000} END"
    )
    for number in range(5000):
        edit = {"type": "tool_use", "name": "Write", "input": {"file_path": f"/p/f{number}.py"}}
        result = {"type": "tool_result", "tool_use_id": str(number)}
        transcript.add(
            transcript.record("user", f"prompt {number}."),
            transcript.record("assistant", [edit | {"id": str(number)}]),
            transcript.record("user", [result]),
        )
    transcript.answer("All done.")

    text = sandbox.ohctl("brief", transcript.path).stdout

    assert 7500 < len(text.encode()) <= 8000
    assert max(map(len, text.splitlines())) < 500
    for kept in ("FIRST", "END", "prompt 4999.", "prompt 4998.", "All done.", "f4999.py"):
        assert kept in text
    assert text.count(str(transcript.path)) == 1
    command = re.search(r"add the flags given there to `(.*)`", text)[1]
    cuts = re.findall(r"\[([\d,]+) (?:more|characters) left out: `(.*)`\]", text)
    assert int(cuts[-1][0].replace(",", "")) + len(section(text, "Files").split("- f")) == 5001
    for (_, flags), missing in zip(cuts, ("MIDDLE", "prompt 7.", "f7.py"), strict=True):
        assert missing not in text
        assert missing in sandbox.run(*shlex.split(f"{command} {flags}".replace(" N", " 9"))).stdout


texts = st.text("ab \n#🙂é\x1b`", min_size=1, max_size=8).flatmap(
    lambda text: st.integers(1, 900).map(lambda times: f"x{text * times}")
)
steps = st.tuples(st.sampled_from(["prompt", "answer", "tool", "edit"]), texts)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.sampled_from(WRITERS), st.lists(steps, max_size=8), st.integers(1, 9000))
def test_it_never_exceeds_its_size(writer, script, max_bytes):
    with tempfile.TemporaryDirectory() as home:
        transcript = writer(Path(home).resolve(), "/p").prompt("first")
        for kind, text in script:
            getattr(transcript, kind)(*[text] * (1 + (kind == "tool")))
        text = brief(transcript.path, max_bytes)

    assert len(text.encode()) <= max_bytes
    assert "\x1b" not in text
    assert max_bytes < 2000 or "> first\n" in text
    assert not re.search("^#+ ?[ab#]*$", text, re.MULTILINE) or max_bytes < 10


# tracemalloc counts every thread and the interpreter's own tables, so this needs a fresh process.
PRINTS_PEAK_MEMORY = """
import sys, tracemalloc
from openharness_client.handoff.brief import Brief
from openharness_client.handoff.conversation import Conversation
tracemalloc.start()
Brief(Conversation(sys.argv[1])).as_json()
print(tracemalloc.get_traced_memory()[1])
"""


@pytest.mark.slow
def test_its_memory_does_not_grow_with_the_file(sandbox):
    peaks = []
    for turns in (250, 1000):
        transcript = Claude(sandbox.home, "/p")
        for number in range(turns):
            transcript.prompt("p" * 5000).tool(f"run {number}", "o" * 5000).answer("a" * 5000)
        done = sandbox.run(sys.executable, "-c", PRINTS_PEAK_MEMORY, transcript.path)
        peaks.append(int(done.stdout))
        transcript.path.unlink()

    assert peaks[1] < peaks[0] + 200_000


def test_a_brief_leaves_no_text_for_the_garbage_collector(tmp_path):
    """The daemon writes briefs too, and seldom collects."""
    transcript = Claude(tmp_path, "/p").prompt("The walrus").turn()
    gc.disable()
    try:
        brief(transcript.path)
        left = [one for one in gc.get_objects() if type(one) is Entry]
    finally:
        gc.enable()

    assert not [entry for entry in left if entry.path == str(transcript.path)]


@pytest.mark.parametrize("command", ["brief", "show"])
def test_a_path_needs_no_daemon_and_writes_nothing(sandbox, command):
    rollout = Codex(sandbox.home, "/p").turn().compress()
    before = sorted(sandbox.home.rglob("*"))

    done = sandbox.ohctl(command, rollout.path, env={"PYTHONPROFILEIMPORTTIME": 1})

    assert "A question" in done.stdout
    assert sorted(sandbox.home.rglob("*")) == before
    assert not re.search(
        r"\| +(rich|textual|pydantic|asyncio|psutil|openharness_daemon)", done.stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize("command", ["brief", "show"])
def test_only_a_session_in_its_agents_store_is_read(sandbox, command):
    transcript = Claude(sandbox.home, "/p").prompt("zebra")
    folder = transcript.path.parent
    outside = Path(shutil.copy(transcript.path, sandbox.home / "copy.jsonl"))
    (folder / "link.jsonl").symlink_to(outside)
    shutil.copy(outside, sandbox.home / ".claude/.credentials.json")
    (folder / "notes.jsonl").write_text('{"password": "zebra"}\n')
    os.mkfifo(folder / "pipe.jsonl")
    causes = {
        outside: "not a session",
        folder / "link.jsonl": "not a session",
        folder / "../../.credentials.json": "not a session",
        folder: "not a session",
        folder / "notes.jsonl": "holds no conversation",
        folder / "gone.jsonl": "does not exist",
        folder / "pipe.jsonl": "not a regular file",
    }

    for path, cause in causes.items():
        done = sandbox.ohctl(command, path, check=False)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert cause in done.stderr


@pytest.mark.slow
def test_damage_costs_only_its_own_line(sandbox):
    transcript = Claude(sandbox.home, "/p").prompt("before").add_bytes(b'\0\0{"type":"us\n')
    transcript.add_bytes(b'{"a":"' + b"x" * 3 * LONGEST_RECORD + b'"}\n')
    transcript.ascii_only = True
    transcript._use("Bash", {"command": "cat a.png"}, "\x89PNG\0\x07\x9b2J\ud83d", True)
    transcript.answer("after").add_bytes(b'{"type":"user","mess')

    for command in (["brief"], ["show", "--full"], ["show", "--turn", "-1", "--full"]):
        text = sandbox.ohctl(*command, transcript.path).stdout
        assert all(word in text for word in ("before", "PNG", "after"))
        assert text.replace("\n", "").isprintable()
    for line in (2, 3, 7, 99):
        done = sandbox.ohctl("show", transcript.path, "--line", line, check=False)
        assert (done.returncode, f"line {line} of" in done.stderr) == (1, True)


def test_json_has_the_facts_beside_the_text(sandbox):
    transcript = Claude(sandbox.home, "/p").turn()

    facts = sandbox.json("brief", transcript.path)

    assert facts.pop("brief") == sandbox.ohctl("brief", transcript.path).stdout
    assert (facts.pop("checks"), facts.pop("planStatus")) == ([], None)
    listed = sandbox.json("session", transcript.id)
    assert facts == {name: listed[name] for name in facts}


def test_without_a_session_it_takes_this_worktrees_latest_but_never_the_callers(sandbox):
    app, side = sandbox.repo("app"), sandbox.home / "work/side"
    sandbox.git(app, "worktree", "add", "-q", side)
    older, newer = (Claude(sandbox.home, app).turn() for _ in range(2))
    elsewhere = Codex(sandbox.home, side).turn()
    (app / "src").mkdir()

    def chosen(*flags, **env):
        return sandbox.json("brief", *flags, cwd=app / "src", env=env)["sessionId"]

    assert chosen() == newer.id
    assert chosen(CLAUDE_CODE_SESSION_ID=newer.id) == older.id
    assert chosen("--agent", "codex") == elsewhere.id
    assert "has no session" in sandbox.ohctl("brief", cwd=sandbox.folder("b"), check=False).stderr


@pytest.mark.slow
def test_an_id_reaches_a_root_that_only_the_daemon_knows(sandbox):
    moved = sandbox.folder("moved")
    Claude(sandbox.home, "/p", id="one", root=moved).turn()
    sandbox.ohctl("daemon", "start", env={"CLAUDE_CONFIG_DIR": moved})

    assert "An answer" in sandbox.ohctl("brief", "one").stdout


@pytest.mark.slow
def test_a_cut_names_the_session_as_the_caller_did(sandbox):
    transcript = Claude(sandbox.home, "/p").prompt("x" * 9000)

    text = sandbox.ohctl("brief", transcript.id).stdout

    assert f"`ohctl show {transcript.id}`" in text
    assert "left out: `--line 1`" in text


def test_without_a_daemon_to_be_had_the_error_points_to_the_path(sandbox):
    (sandbox.home / "file").touch()

    done = sandbox.ohctl(
        "brief", env={"OPENHARNESS_HOME": sandbox.home / "file/state"}, check=False
    )

    assert (done.returncode, "needs no daemon" in done.stderr) == (1, True), done.stderr
