"""Each model call counts once, on its own day and at its own price."""

import shutil
from datetime import UTC, datetime

import genai_prices
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_agents.contract.reading.model_calls import PackedCalls, sku_of, unpacked
from openharness_client import InvalidParams
from openharness_daemon.catalog.usage import prices
from tests.client.test_tables import on_terminal
from tests.support.transcripts import Claude, Codex, Gemini, next_time

SONNET = "claude-sonnet-4-5-20250929"


def reply(session, call, output, model=SONNET, usage=None, **more):
    record = session.record("assistant", [{"type": "text", "text": "y"}], **more)
    record["message"] |= {"id": call, "model": model, "usage": usage or {"output_tokens": output}}
    session.add(record)
    return record


def token_count(rollout, total, last):
    def counts(tokens):
        return {"input_tokens": 10 * tokens, "output_tokens": tokens}

    info = {"total_token_usage": counts(total), "last_token_usage": counts(last)}
    payload = {"type": "token_count", "info": info}
    rollout.add({"timestamp": next_time(), "type": "event_msg", "payload": payload})


def outputs(sandbox, by, **params):
    rows = sandbox.call("usage.summary", by=by, **params)["rows"]
    return {row["key"]: row["outputTokens"] for row in rows}


def test_streams_forks_and_copies_count_once_and_subagents_for_their_parent(sandbox):
    app = sandbox.repo("app")
    original = Claude(sandbox.home, app, id="original").prompt("x")
    reply(original, "a", 0)
    history = [reply(original, "a", 1), reply(original, "b", 2)]
    fork = Claude(sandbox.home, "/elsewhere", id="fork").add(*history[1:])
    fork.path.write_text(fork.path.read_text().replace(str(app), "/elsewhere"))
    reply(fork, "c", 4)
    copy = Claude(sandbox.home, app, id="original", folder="copy")
    shutil.copy(original.path, copy.path)
    reply(original, "d", 8)
    helper = original.subagent()
    helper.cwd = "/scratch"
    reply(helper, "e", 16)

    assert outputs(sandbox, "session") == {"original": 27, "fork": 4}
    assert outputs(sandbox, "project") == {str(app): 27, "/elsewhere": 4}
    assert outputs(sandbox, "agent", project="/elsewhere") == {"claude-code": 4}
    assert outputs(sandbox, "model", agent="codex") == {}
    assert sandbox.json("session", "original")["usage"]["outputTokens"] == 27
    assert "4 out" in sandbox.ohctl("session", "fork").stdout

    original.path.unlink(), copy.path.unlink()
    assert outputs(sandbox, "session") == {"original": 16, "fork": 6}


def test_running_totals_that_are_repeated_replayed_or_reset(sandbox):
    counts = {
        "parent": [(1, 1), (1, 1), (3, 2), (1, 1)],
        "stranger": [(1, 1)],
        "fork": [(1, 1), (3, 2), (7, 4)],
    }
    for name, events in counts.items():
        header = {"forked_from_id": "parent"} if name == "fork" else {}
        rollout = Codex(sandbox.home, "/p", id=name, **header).turn()
        for event in events:
            token_count(rollout, *event)

    assert outputs(sandbox, "session") == {"parent": 4, "stranger": 1, "fork": 4}


def test_periods_follow_the_clients_time_zone_and_limits_are_exact(sandbox):
    session = Claude(sandbox.home, "/p").prompt("x")
    for output, at in ((1, "02-28T18:14:59"), (2, "02-28T18:15:00"), (4, "03-01T18:20:00")):
        reply(session, at, output, timestamp=f"2026-{at}Z")
    sandbox.start_daemon()

    for zone in ("Asia/Kathmandu", "NPT-5:45"):
        rows = sandbox.json("usage", "--until", "2026-03-01", env={"TZ": zone})["rows"]
        assert [(row["key"], row["outputTokens"]) for row in rows] == [
            ("2026-02-28", 1),
            ("2026-03-01", 2),
        ]
    assert outputs(sandbox, "week", timeZone="+05:45") == {"2026-02-23": 3, "2026-03-02": 4}
    assert outputs(sandbox, "month", timeZone="UTC") == {"2026-02": 3, "2026-03": 4}
    assert outputs(sandbox, "agent", since="2026-03-01T18:20:00Z") == {"claude-code": 4}
    assert outputs(sandbox, "agent", since="2026-03-01T18:20:01Z") == {}
    for at in ("10-25T21:30", "10-25T22:30", "10-25T23:00"):  # a day of 25 hours
        reply(session, at, 1, timestamp=f"2026-{at}:00Z")
    autumn = outputs(sandbox, "day", timeZone="Europe/Berlin", since="2026-10-01")
    assert autumn == {"2026-10-25": 2, "2026-10-26": 1}
    for bad in ({"by": "year"}, {"timeZone": "../passwd"}, {"timeZone": "Mars"}):
        with pytest.raises(InvalidParams, match=next(iter(bad))):
            sandbox.call("usage.summary", **bad)


def test_a_model_without_a_price_is_named_and_bad_counters_cost_only_themselves(sandbox):
    session = Claude(sandbox.home, "/p", ascii_only=True).prompt("x")
    reply(session, "priced", 1_000_000)
    reply(session, "unpriced", 5, model="home-made\ud83d")
    for bad in (-5, 10**30, 1e300, "7", None, [1]):
        reply(session, str(bad), 0, usage={"input_tokens": bad, "cache_read_input_tokens": 1})
    chat = Gemini(sandbox.home, "/p").prompt("x")
    chat.add(chat.message("gemini", "y", tokens={"input": 1, "cached": 3}))

    summary = sandbox.json("usage", "--by", "model")
    shown = on_terminal(sandbox, "usage", "--by", "model")

    costs = {row["key"]: row["costUsd"] for row in summary["rows"]}
    assert costs == {SONNET: pytest.approx(15), "home-made?": None, "unknown": None}
    assert summary["total"] == {
        "inputTokens": 0,
        "outputTokens": 1_000_005,
        "cacheReadTokens": 9,
        "cacheWriteTokens": 0,
        "costUsd": costs[SONNET],
        "unpricedModels": ["home-made?", "unknown"],
    }
    assert all(words in shown for words in ("$15.00+", "█", "API prices", "no price: home-made?"))
    assert max(len(line) for line in shown.splitlines() if "█" in line) <= 80
    assert not psutil.Process(sandbox.daemon_pid()).children()


def test_a_long_session_that_grows_is_counted_as_if_read_once(sandbox):
    session = Claude(sandbox.home, "/p").prompt("x" * 300_000)
    for end in (300, 301, 700):
        for number in range(end - 300, end):
            reply(session, str(number), 1)
        expected = min(end, 601)
        assert outputs(sandbox, "agent") == {"claude-code": expected}


MODELS = {sku_of(name): name for name in (SONNET, "claude-opus-4-6", "gpt-5.5", "gemini-2.5-pro")}
COUNTS = st.sampled_from([0, 1, 900, 32_000, 100_000, 200_000, 272_000])
CALLS = st.tuples(
    st.integers(1_760_000_000, 1_800_000_000), st.sampled_from([*MODELS]), *[COUNTS] * 4
)


@given(st.lists(CALLS, max_size=6), st.integers(0, 6))
def test_packed_sums_cost_what_the_library_asks_for_each_call(calls, split):
    by_id = {str(number): (*call, call[-1] // 2) for number, call in enumerate(calls)}
    packed = PackedCalls().extended(dict(list(by_id.items())[:split])).extended(by_id)
    prices.learn(MODELS, bool)

    def asked(at, model, given, output, read, written, for_long):
        usage = genai_prices.Usage(
            input_tokens=given + read + written,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=for_long,
        )
        moment = datetime.fromtimestamp(at, UTC)
        return genai_prices.calc_price(
            usage, MODELS[model], genai_request_timestamp=moment
        ).total_price

    ours = sum(prices.cost(model, at, size, tokens) for at, model, size, tokens in packed.sums)
    assert ours == pytest.approx(float(sum(asked(*call) for call in by_id.values())))
    assert unpacked(packed.details) == list(by_id.values())


def test_a_gateways_prefix_does_not_hide_a_models_price():
    names = [*map(sku_of, (SONNET, f"anthropic/{SONNET}", f"us.anthropic.{SONNET}-v1:0"))]
    prices.learn(names, bool)

    assert {prices.cost(name, 0, 0, (0, 1_000_000, 0, 0, 0)) for name in names} == {15}


@pytest.mark.parametrize(
    ("model", "provider", "speed", "dollars"),
    [
        ("claude-opus-4-8", None, None, 25),
        ("claude-opus-4-8", None, "fast", 50),
        ("claude-opus-4-6", None, "fast", None),
        ("claude-opus-4.6-fast", "github-copilot", None, None),
        ("claude-opus-4.8-fast", "github-copilot", None, 50),
        ("gpt-5", "openai", "priority", 20),
        ("gpt-5", "openai-codex", "flex", 5),
        ("openai/gpt-oss-120b", "groq", None, 0.71),
        ("claude-sonnet-4.5", "github-copilot", None, 15),
        (SONNET, "my-proxy", None, 15),
        ("qwen3-coder-plus", None, None, 3.25),
        ("deepseek/deepseek-r1:free", None, None, 0),
        ("kimi-k2.5-free", "opencode", None, 0),
        ("gpt-oss-120b", "ollama", None, 0),
        ("openai/gpt-oss-20b", "LM-Studio", None, 0),
        ("gpt-oss:120b-cloud", "ollama", None, None),
        ("deepseek-r1:14b", "my-box", None, None),
    ],
)
def test_a_call_has_the_price_of_its_provider_and_speed(model, provider, speed, dollars):
    sku = sku_of(model, provider, speed)
    prices._tariffs.update(prices._look_up([sku]))

    cost = prices.cost(sku, 1_798_000_000, 0, (0, 1_000_000, 0, 0, 0))

    assert cost == (dollars and pytest.approx(dollars))


def test_a_speed_without_a_price_is_named_and_a_session_without_calls_has_no_cost(sandbox):
    session = Claude(sandbox.home, "/p").prompt("x")
    reply(session, "plain", 1_000_000, "claude-opus-4-6")
    reply(session, "fast", 0, "claude-opus-4-6", {"output_tokens": 5, "speed": "fast"})
    Gemini(sandbox.home, "/p", id="silent").turn()

    (row,) = sandbox.json("usage", "--by", "model")["rows"]

    assert (row["key"], row["outputTokens"]) == ("claude-opus-4-6", 1_000_005)
    assert (row["costUsd"], row["unpricedModels"]) == (25, ["claude-opus-4-6 (fast)"])
    assert sandbox.json("session", "silent")["usage"]["costUsd"] is None
