import json
import socket
from codecs import BOM_UTF8

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_client import InvalidParams
from openharness_daemon.rpc.framing import LONGEST_REQUEST, Framer
from tests.support.conditions import linux_only, peak_megabytes
from tests.support.samples import MY_APP


def request(identity=1, method="sessions.latest", **params):
    return {"jsonrpc": "2.0", "id": identity, "method": method, "params": params}


def converse(sandbox, *messages):
    """Send everything, close the sending side as socat does, and read to the end."""
    lines = [one if isinstance(one, bytes) else json.dumps(one).encode() for one in messages]
    with sandbox.connect() as client:
        client.sendall(b"\r\n".join(lines))
        client.shutdown(socket.SHUT_WR)
        return [json.loads(line) for line in client.makefile("rb")]


def test_pipelining_batches_and_notifications(samples):
    notification = {"jsonrpc": "2.0", "method": "sessions.list"}
    batch = [request("a"), notification, 7, request("b", "nothing.here")]

    first, batched, last = converse(
        samples, request(1), notification, b"", batch, [notification], request(None)
    )

    assert (first["id"], last["id"], last["result"]) == (1, None, first["result"])
    assert [(one["id"], one.get("error", {}).get("code")) for one in batched] == [
        ("a", None),
        (None, -32600),
        ("b", -32601),
    ]


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (b"{", -32700),
        (b"\xff\x00", -32700),
        (b"[" * 100_000, -32700),
        (b"x" * (LONGEST_REQUEST + 1), -32600),
        ([], -32600),
        ([1] * 1001, -32600),
        ({"id": 1, "method": "sessions.list"}, -32600),
        (request([1]), -32600),
        (request(method="sessions.nothing"), -32601),
        ({**request(), "params": [1]}, -32602),
        (request(method="sessions.get", sessionId="nothing"), -32001),
        (request(method="sessions.get", sessionId="01a2"), -32002),
    ],
    ids=lambda value: str(value)[:30],
)
def test_each_error_has_its_code_and_the_connection_goes_on(samples, message, code):
    refusal, answer = converse(samples, message, request(2))

    assert refusal["error"]["code"] == code
    assert answer["result"]["agent"] == "codex"


def test_a_request_may_be_4_mebibytes(samples):
    (answer,) = converse(samples, json.dumps(request()).encode().rjust(LONGEST_REQUEST))

    assert answer["result"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"agent": "cursor"}, "agent: .*claude-code, codex, gemini-cli"),
        ({"scope": "all"}, "scope: .*'exact', 'tree' or 'repo'"),
        ({"since": "01/02/2026"}, "since: .*2d.*2026-03-17"),
        ({"since": "0001-01-01"}, "since: .*no age or date"),
        ({"since": "12M"}, "since: 12M is ambiguous: 12m .* 12mo"),
        ({"projekt": "/p"}, "'projekt'; allowed: .*project"),
        ({"project": "app"}, "project: 'app' is not an absolute path"),
        ({"project": "/a\0"}, "project: .*NUL"),
        ({"limit": -1}, "limit: .*0"),
        ({"limit": 2**64}, "limit: "),
        ({"subagents": "no"}, "subagents: .*boolean"),
    ],
)
def test_a_bad_parameter_is_named_with_what_is_allowed(samples, params, message):
    with pytest.raises(InvalidParams, match=message):
        samples.call("sessions.list", **params)


def test_results_fit_the_schemas_of_rpc_discover(samples):
    document = samples.call("rpc.discover")
    methods = {method["name"]: method for method in document["methods"]}
    calls = {
        "sessions.list": {"project": MY_APP, "display": True, "subagents": True},
        "sessions.latest": {"project": "/nowhere"},
        "sessions.get": {"sessionId": "135ff903"},
        "sessions.search": {"query": "login"},
        "projects.list": {},
        "daemon.status": {},
    }

    for name, params in calls.items():
        schema = {**methods[name]["result"]["schema"], "components": document["components"]}
        jsonschema.validate(samples.call(name, **params), schema)
    for method in methods.values():
        assert method["description"]
        assert [param["name"] for param in method["params"] if not param["description"]] == []


@given(st.lists(st.binary(max_size=12).map(lambda data: data.replace(b"\0", b"\n"))))
def test_framing_does_not_depend_on_how_the_bytes_arrive(pieces):
    framer = Framer(longest=8)
    framed = [line for piece in [*pieces, b"\n"] for line in framer.feed(piece)]

    sent = b"".join(pieces).split(b"\n")
    lines = [None if len(line) > 8 else line.removeprefix(BOM_UTF8).strip() for line in sent]
    assert framed == [line for line in lines if line != b""]


def test_the_status_names_the_protocols_version(samples):
    assert samples.call("daemon.status")["protocol"] == 1


def test_the_root_of_an_unknown_agent_is_ignored(samples):
    roots = [{"agent": "from-the-future", "path": "/nowhere"}]

    assert samples.call("sessions.list", roots=roots) == samples.call("sessions.list") != []


@linux_only
def test_a_request_of_very_many_values_is_refused_before_it_is_parsed(sandbox):
    sandbox.call("sessions.list")
    before = peak_megabytes(sandbox.daemon_pid())
    wordy = request(2, excludeSessionId='{",[' * 100_000)

    *refusals, answer = converse(sandbox, b"[" + b"{}," * 1_390_000 + b"{}]", [[0] * 10**6], wordy)

    assert [one["error"]["code"] for one in refusals] == [-32600, -32600]
    assert answer["result"] is None
    assert peak_megabytes(sandbox.daemon_pid()) < before + 40
