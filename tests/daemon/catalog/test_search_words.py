"""Several words, parts of a conversation, titles, and long results kept beside the session."""

import json
import random

import pytest

from tests.support.sandbox import Sandbox
from tests.support.transcripts import Claude, Codex, Gemini, ids


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """The better a session holds "token" and "refresh", the older it is."""
    box = Sandbox(tmp_path_factory.mktemp("words"))
    home = box.home
    Codex(home, "/p", id="title").turn()
    title = {"id": "title", "thread_name": "Refresh the TOKEN"}
    (home / ".codex/session_index.jsonl").write_text(json.dumps(title) + "\n")
    prompts = Claude(home, "/p", id="prompts")
    for _ in range(10):
        prompts.tool("echo token refresh", "")
    prompts.prompt("a token").prompt("and its refresh")
    Gemini(home, "/p", id="mixed").prompt("token").answer("refresh")
    Codex(home, "/p", id="answers").prompt("x").answer("token, refresh")
    for name in ("old tools", "tools"):
        Claude(home, "/p", id=name).prompt("x").tool("echo token", "refresh")
    Claude(home, "/p", id="one word").prompt("token")
    yield box
    box.close()


def test_sessions_that_hold_all_words_come_best_first(box):
    best_first = ["title", "prompts", "mixed", "answers", "tools", "old tools"]

    hits = box.json("search", "token", "refresh")

    assert ids(hits) == best_first
    assert [[match["line"] for match in hit["matches"][:2]] for hit in hits[:2]] == [[], [21, 22]]
    assert hits[1]["moreMatches"]
    for start in range(6):
        page = box.call("sessions.search", words=["refresh", "token"], offset=start, limit=1)
        assert ids(page) == [best_first[start]]


def test_one_argument_stays_a_literal_and_newest_first(box):
    assert ids(box.json("search", "token refresh")) == ["prompts"]
    assert ids(box.json("search", "refresh"))[::5] == ["tools", "title"]


@pytest.mark.parametrize(
    ("part", "found"),
    [
        ("prompts", ["prompts"]),
        ("answers", ["answers"]),
        ("tools", ["tools", "old tools", "prompts"]),
    ],
)
def test_in_one_part_of_the_conversation(box, part, found):
    assert ids(box.json("search", "token", "refresh", "--in", part)) == found
    assert ids(box.call("sessions.search", words=["token", "refresh"], **{"in": part})) == found


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(("x", "--in", "titles"), "'prompts'"), (("x", " "), "empty"), (map(str, range(17)), "16")],
)
def test_misuse_is_named(box, arguments, named):
    refused = box.ohctl("search", *arguments, check=False)

    assert refused.returncode == 2
    assert named in refused.stderr


def test_a_best_session_is_found_behind_many_newer_ones(sandbox):
    Claude(sandbox.home, "/p", id="best").prompt("token refresh")
    for _ in range(600):
        Claude(sandbox.home, "/p").prompt("token").answer("refresh")

    assert ids(sandbox.call("sessions.search", words=["token", "refresh"], limit=1)) == ["best"]


@pytest.mark.slow
def test_a_long_result_is_searched_for_the_session_that_names_it(sandbox):
    claude, gemini = Claude(sandbox.home, "/p").turn(), Gemini(sandbox.home, "/p").turn()
    results = {
        claude: claude.path.with_suffix("") / "tool-results/b1x.txt",
        gemini: gemini.path.parents[1] / f"tool-outputs/session-{gemini.id}/shell_1.txt",
    }
    for transcript, file in results.items():
        file.parent.mkdir(parents=True)
        file.write_bytes(b"\xff filler\n" * 50_000 + b'a "Quoted" C:\\new needle\n')
        transcript.tool("make", f"Output too large. Full output saved to: {file}")
    claude.subagent().turn()

    hits = sandbox.json("search", '"quoted" c:\\new', "--subagents")

    assert ids(hits) == [gemini.id, claude.id]
    for hit, transcript in zip(hits, (gemini, claude), strict=True):
        (match,) = hit["matches"]
        inside, file = match["longResult"], results[transcript]
        assert (inside["inFile"], inside["line"]) == (str(file), 50_001)
        assert file.read_bytes()[inside["offset"] :][: inside["length"]] == b'"Quoted" C:\\new'
        assert file.name in sandbox.ohctl("show", hit["path"], "--line", match["line"]).stdout
    assert 'a "Quoted" C:\\new needle' in sandbox.ohctl("search", "needle").stdout
    assert sandbox.json("search", "needle", "--in", "answers") == []


def test_the_first_page_is_what_reading_every_session_gives(sandbox):
    """With a limit, most sessions are ruled out by their dialogue alone."""
    rng, vocabulary = random.Random(7), ["token", "refresh", "blocking", "x", "y", "z", "w"]

    def text():
        return " ".join(rng.choices(vocabulary, k=2))

    for _ in range(60):
        session = rng.choice([Claude, Codex, Gemini])(sandbox.home, "/p")
        for _ in range(rng.randint(1, 3)):
            session.tool(text(), text() * 3).prompt(text()).tool(text(), text()).answer(text())

    for words in (["token", "refresh"], ["token", "refresh", "lock"]):
        every = sandbox.call("sessions.search", words=words, limit=0, maxMatches=2)
        assert len(every) > 30
        for limit in (1, 7, 30):
            page = sandbox.call("sessions.search", words=words, limit=limit, maxMatches=2)
            assert page == every[:limit]
