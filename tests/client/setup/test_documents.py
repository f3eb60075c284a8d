import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_client.setup.editing.json_document import CommentedJsonDocument, JsonDocument
from openharness_client.setup.editing.toml_document import TomlDocument
from openharness_client.setup.findings import SetupError

ENTRY = {"command": '/my "tools"/猫\\', "args": [], "env": {"A": "b"}}
TEXT = st.text('ab/*"\\,:{}[] \n猫', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(TEXT, VALUES, max_size=3)
GAPS = st.sampled_from(["", " ", "\n  ", "\r\n", "// note\r", "/* note, } */", ' // "note" ]\n'])


def scattered(value, gap):
    """The value as JSON, with `gap()` between all its tokens."""
    if isinstance(value, dict):
        members = [f"{scattered(k, gap)}:{scattered(v, gap)}" for k, v in value.items()]
        text = "{" + (",".join(members) or gap()) + "}"
    elif isinstance(value, list):
        text = "[" + (",".join(scattered(item, gap) for item in value) or gap()) + "]"
    else:
        text = json.dumps(value)
    return gap() + text + gap()


@given(OBJECTS, st.sampled_from([None, 2, 4, "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_adding_and_removing_gives_back_the_same_text(servers, indent, newline):
    data = {"servers": servers, "list": list(servers)}
    text = json.dumps(data, indent=indent).replace("\n", newline)
    document = JsonDocument(text)

    document.set(("servers", "ours"), ENTRY)
    document.append(("list",), "ours")
    assert document.data == {"servers": servers | {"ours": ENTRY}, "list": [*servers, "ours"]}

    document.delete(("servers", "ours"))
    document.remove(("list",), "ours")
    assert document.text == text


@given(OBJECTS, OBJECTS, st.data())
def test_no_edit_loses_a_comment_or_another_value(before, after, draws):
    data = {**before, "ours": 1, **after}
    text = scattered(data, lambda: draws.draw(GAPS))
    text = text.replace(text[text.index('"ours"') :].partition("1")[0], '"ours":', 1)
    document = CommentedJsonDocument(text)

    document.set(("new", "inner"), ENTRY)
    assert document.data == data | {"new": {"inner": ENTRY}}
    for key in draws.draw(st.permutations(["ours", "new"])):
        document.delete((key,))

    assert document.data == before | after
    assert document.text.count("note") == text.count("note")


def test_the_last_of_a_repeated_key_is_the_one_edited():
    document = JsonDocument('{"a": {"x": 1}, "a": {"y": 2}}')
    document.set(("a", "z"), 3)
    assert document.text == '{"a": {"x": 1}, "a": {"y": 2, "z": 3}}'


@pytest.mark.parametrize(
    "text", ['{"a": 1,}', '{"a": 1} /* open', "[]", "{'a': 1}", '{"a": "//', '{"a":' * 100_000]
)
def test_what_the_agents_cannot_parse_is_refused(text):
    with pytest.raises(SetupError, match="pars"):
        CommentedJsonDocument(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a = 1\n",
        "a = 1",
        "a = 1\r\nb = 2 # note",
        "a = 1\r\n[b]\r\nc = 2 # note\r\n",
        '\ufeff[servers.x]\nc = 1\n\n# note\n[p]\nd = """\n# kept\n"""\n',
        "servers.x.c = 1\nb = nan\n",
        "[servers]\nx = { c = 1 }\n",
        "servers = {x = {c = 1}} # note\n",
    ],
)
def test_a_toml_table_comes_and_goes(text):
    document = TomlDocument(text)

    document.set(("servers", "ours"), ENTRY)
    assert tomllib.loads(document.text.lstrip("\ufeff"))["servers"]["ours"] == ENTRY

    document.delete(("servers", "ours"))
    assert document.text == text


def test_removing_a_toml_table_keeps_the_comments_of_the_next():
    document = TomlDocument("a = 1\n\n[s.ours]\nc = [\n 1,\n]\n[s.ours.env]\nA = 1\n\n# p\n[p]\n")
    document.delete(("s", "ours"))
    assert document.text == "a = 1\n\n# p\n[p]\n"
