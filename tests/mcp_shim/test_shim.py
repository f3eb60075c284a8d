import asyncio
import json
import shlex

import pytest
from mcp import Client, StdioServerParameters

from tests.support.conditions import paused
from tests.support.mcp import Shim
from tests.support.sandbox import BIN
from tests.support.transcripts import Claude, Codex, Gemini, ids

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"


def message(**fields):
    return {"jsonrpc": "2.0", **fields}


def lines(*messages):
    return "\n".join(map(json.dumps, messages)).encode()


CALL = message(id="slow", method="tools/call", params={"name": "get_agent_sessions"})
CANCEL = message(method="notifications/cancelled", params={"requestId": "slow"})


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_sdk_calls_every_tool(sandbox, mode, version):
    app = sandbox.folder("app")
    rollout = Codex(sandbox.home, app).turn()
    server = StdioServerParameters(command=str(BIN / "openharness"), env=sandbox.env, cwd=app)
    calls = {
        "get_agent_sessions": {"project": str(app)},
        "get_agent_session": {"agent": "CODEX-CLI"},
        "get_session_outline": {"sessionId": rollout.id},
        "search_sessions": {"query": "question"},
    }

    async def converse():
        async with Client(server, mode=mode) as client:
            assert client.protocol_version == version
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools if tool.annotations.read_only_hint] == list(calls)
            return [await client.call_tool(name, arguments) for name, arguments in calls.items()]

    results = asyncio.run(converse())

    listed, latest, outline, hits = (json.loads(result.content[0].text) for result in results)
    assert {listed[0]["path"], latest["path"], outline["path"], hits[0]["path"]} == {
        str(rollout.path)
    }
    assert [result.structured_content for result in results] == [
        {"sessions": listed},
        {"session": latest},
        {"outline": outline},
        {"sessions": hits},
    ]


def test_the_handshake_needs_no_daemon_and_calls_outlive_one(sandbox):
    with Shim(sandbox) as shim:
        assert len(shim.request("tools/list")["result"]["tools"]) == 4
        assert not sandbox.state_dir.exists()
        assert shim.tool("get_agent_sessions")["structuredContent"] == {"sessions": None}

        sandbox.kill_daemon()

        assert shim.tool("get_agent_session", agent="codex")["content"] == [
            {"type": "text", "text": "null"}
        ]


def test_each_agents_newest_session_is_among_the_results(sandbox):
    Gemini(sandbox.home, "/p", id="gemini").turn()
    for name in ("codex-1", "codex-2"):
        Codex(sandbox.home, "/p", id=name).turn()
    for number in range(12):
        Claude(sandbox.home, "/p", id=f"c{number}").turn()

    with Shim(sandbox) as shim:
        found = {n: ids(shim.value("get_agent_sessions", project="/p", limit=n)) for n in (2, 4)}
        assert len(shim.value("get_agent_sessions", project="/p")) == 10

    assert found == {2: ["c11", "c10"], 4: ["c11", "c10", "codex-2", "gemini"]}


def test_the_callers_own_session_is_left_out(sandbox):
    for name in ("first", "second", "own"):
        Claude(sandbox.home, sandbox.home, id=name).turn()
    env = {"CLAUDE_CODE_SESSION_ID": "own"}

    def latest(shim, **arguments):
        return shim.value("get_agent_session", agent="claude", **arguments)["sessionId"]

    with Shim(sandbox, env=env, client="claude-code") as shim:
        assert (latest(shim), latest(shim, excludeSessionId="second")) == ("second", "first")
    with Shim(sandbox, env=env, client="codex-mcp-client") as shim:
        assert (latest(shim), latest(shim, _meta={"threadId": "own"})) == ("own", "second")


def test_without_the_grant_a_search_stays_in_the_working_repository(sandbox):
    app, nested = sandbox.repo("app"), sandbox.repo("app/nested")
    for name, cwd in {"app": app, "nested": nested, "other": "/p"}.items():
        Claude(sandbox.home, cwd, id=name).prompt("secret")

    with Shim(sandbox, cwd=sandbox.folder("app/src"), client="claude-code") as shim:
        allowed = shim.tool("search_sessions", query="secret", project="..")["structuredContent"]
        refused = [
            shim.tool("search_sessions", query="secret", project=str(project))
            for project in ("/p", nested, app.parent)
        ]

    assert ids(allowed["sessions"]) == ["app"]
    assert "--allow-read" in allowed["note"]
    assert all(one["isError"] and "--allow-read" in one["content"][0]["text"] for one in refused)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"agent": "cursor"}, "claude-code, codex, gemini-cli"),
        ({"agent": "codex", "project": "~\0"}, "null"),
        ({"agent": "codex", "project": "/\ud83d"}, "not valid UTF-8"),
        ({}, "agent is required"),
        ({"agent": "codex", "projet": "."}, "allowed: agent, project"),
        ({"agent": "codex", "project": 5}, "project must be of type string"),
    ],
)
def test_a_bad_argument_is_explained_to_the_model(sandbox, arguments, cause):
    with Shim(sandbox) as shim:
        result = shim.tool("get_agent_session", **arguments)

    assert result["isError"]
    assert cause in result["content"][0]["text"]


def test_protocol_errors_get_their_codes_and_end_nothing(sandbox):
    with Shim(sandbox) as shim:
        replies = [
            shim.exchange(b"{"),
            shim.exchange(b"[" * 5_000_000),
            shim.request("resources/list"),
            shim.request("tools/call", name="nothing"),
            shim.request("tools/list", _meta={VERSION_KEY: "2099-01-01"}),
        ]
        assert shim.request("ping")["result"] == {}

    assert [reply["error"]["code"] for reply in replies] == [-32700, -32700, -32601, -32602, -32022]


@pytest.mark.slow
def test_a_waiting_call_lets_a_ping_by_and_can_be_cancelled(sandbox):
    sandbox.start_daemon()

    with Shim(sandbox) as shim, paused(sandbox):
        pong = shim.exchange(lines(CALL, message(id=2, method="ping")))
        tools = shim.exchange(lines(CANCEL, message(id=3, method="tools/list")))

    assert (pong["id"], tools["id"]) == (2, 3)


def test_what_the_specifications_forbid_is_refused_with_their_codes(sandbox):
    def listing(**params):
        return message(id=1, method="tools/list", params=params)

    cases = [
        (listing(_meta={VERSION_KEY: "2026-07-28"}), 1, -32602),
        (listing(_meta={CAPABILITIES_KEY: {}}), 1, -32602),
        (listing(cursor="nowhere"), 1, -32602),
        (message(id=1, method="tools/list", params=[]), 1, -32602),
        ({"id": 3}, 3, -32600),
        ({"id": 3, "method": "ping", "jsonrpc": "1.0"}, 3, -32600),
        (message(id=3, method=7), 3, -32600),
        ({}, None, -32600),
        *((message(id=bad, method="ping"), None, -32600) for bad in (None, True, 1.5, [1])),
        (message(id=float("nan"), method="ping"), None, -32700),
    ]
    with Shim(sandbox) as shim:
        replies = [shim.exchange(lines(sent)) for sent, _, _ in cases]
        assert shim.exchange(lines({"id": 4, "method": "ping"})) == message(id=4, result={})

    assert [(one["id"], one["error"]["code"]) for one in replies] == [case[1:] for case in cases]


@pytest.mark.slow
def test_a_call_that_is_cancelled_before_its_turn_gets_no_answer(sandbox):
    with Shim(sandbox) as shim:
        assert shim.exchange(lines(CALL, CANCEL, message(id=2, method="tools/list")))["id"] == 2


def test_each_session_says_how_it_stands_and_how_to_read_it(sandbox):
    app = sandbox.repo("app")
    Claude(sandbox.home, app, id="top", folder="it's here").prompt("Mend the login").answer("Done")
    Claude(sandbox.home, app / "src", id="below").prompt("x")

    with Shim(sandbox, cwd=app) as shim:
        exact = shim.value("get_agent_session", agent="claude", scope="exact")
        listed = shim.value("get_agent_sessions")
        found = shim.value("search_sessions", words=["done", "login"])
        everywhere = shim.tool("search_sessions", query="login", allProjects=True)
        tools = shim.request("tools/list")["result"]["tools"]

    assert [one["state"] for one in listed] == ["interrupted", "finished"]
    assert shlex.split(exact["briefCommand"]) == ["ohctl", "brief", exact["path"]]
    assert exact["briefCommand"] == listed[1]["briefCommand"] == found[0]["briefCommand"]
    assert everywhere["isError"] and "--allow-read" in everywhere["content"][0]["text"]
    # JSON such as this takes about 4 bytes a token.
    assert len(json.dumps(tools, separators=(",", ":"))) < 1200 * 3.5


def test_a_credential_in_a_title_does_not_reach_another_vendor(sandbox):
    app = sandbox.repo("app")
    title = {"type": "custom-title", "customTitle": f"Deploy with ghp_{'x9Kd2' * 7}"}
    Claude(sandbox.home, app).turn().add(title)

    with Shim(sandbox, cwd=app) as shim:
        assert shim.value("get_agent_sessions")[0]["title"] == "Deploy with [masked]"


def test_a_question_gives_turns_with_the_command_that_prints_each(sandbox):
    app = sandbox.repo("app")
    Claude(sandbox.home, app).turn().prompt("Go on").answer("We dropped the queue: zebra-41")
    Claude(sandbox.home, "/elsewhere").prompt("Drop the queue")

    with Shim(sandbox, cwd=app) as shim:
        [found] = shim.value("search_sessions", question="Why did we drop the queues?")
        everywhere = shim.tool("search_sessions", question="queue", allProjects=True)
        both = shim.tool("search_sessions", question="queue", query="queue")

    assert "zebra" not in json.dumps(found)
    [turn] = found["turns"]
    assert "zebra-41" in sandbox.run(*shlex.split(turn["showCommand"])).stdout
    assert everywhere["isError"] and "--allow-read" in everywhere["content"][0]["text"]
    assert both["isError"]


@pytest.mark.slow
def test_where_the_prompt_matches_best_the_command_prints_its_answer_too(sandbox):
    Claude(sandbox.home, sandbox.home).prompt("What about the cache?").answer("It goes: zebra-41")

    with Shim(sandbox) as shim:
        [found] = shim.value("search_sessions", question="What did we decide about the cache?")

    [turn] = found["turns"]
    assert set(turn) == {"turn", "line", "score", "showCommand"}
    assert "zebra-41" in sandbox.run(*shlex.split(turn["showCommand"])).stdout


def test_with_the_grant_a_search_may_cover_every_project(sandbox):
    Claude(sandbox.home, "/elsewhere", id="far").prompt("A needle")
    sandbox.ohctl("init", "--agent", "claude", "--allow-read", "--no-service", "--yes")

    with Shim(sandbox, cwd=sandbox.repo("app"), client="claude-code") as shim:
        assert shim.value("search_sessions", query="needle") is None
        (found,) = shim.value("search_sessions", query="needle", allProjects=True)

    assert "A needle" in sandbox.run("sh", "-c", found["briefCommand"]).stdout


def test_a_caller_whose_directory_is_gone_gets_an_error_and_no_crash(sandbox):
    app = sandbox.folder("app")
    with Shim(sandbox, cwd=app, env={"OPENCODE_PID": "1"}, client="opencode") as shim:
        app.rmdir()

        assert shim.tool("get_agent_sessions")["isError"]
        assert shim.request("ping")["result"] == {}
