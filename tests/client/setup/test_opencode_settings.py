"""`init` in OpenCode's settings, which may have comments and trailing commas."""

import pyjson5
import pytest

from openharness_client.setup.editing.json_document import TrailingCommaJsonDocument
from tests.client.setup.support import init, write
from tests.support.sandbox import BIN

MINE = """\
{
  "username": "a,]", // not the end,}
  "mcp": {
    "docs": {"type": "local", "command": ["docs-mcp",],}, // ours at work
  },
  "permission": {"bash": "ask",},
}
"""


@pytest.mark.parametrize("keys", [("new",), ("mcp", "new"), ("permission", "a", "b")])
def test_an_edit_and_its_removal_leave_the_commas_as_they_were(keys):
    document = TrailingCommaJsonDocument(MINE)

    document.set(keys, [1])
    assert document.get(keys) == [1] and pyjson5.decode(document.text) == document.get(())
    document.delete(keys[:2])

    assert document.text == MINE


def test_the_only_member_takes_its_comma_along():
    document = TrailingCommaJsonDocument('{"mcp": {"docs": 1,},}')
    document.delete(("mcp", "docs"))
    assert document.text == '{"mcp": {},}'


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [MINE, "\ufeff" + MINE.replace("\n", "\r\n"), '{"permission": {"*": "ask"}}'],
    ids=["plain", "as on Windows", "one line"],
)
def test_init_doctor_and_uninstall_in_a_moved_folder(sandbox, text):
    sandbox.env["XDG_CONFIG_HOME"] = str(sandbox.folder("settings"))
    path = write(sandbox.home / "work/settings/opencode/opencode.jsonc", text)

    init(sandbox, "--allow-read")

    settings = pyjson5.decode(path.read_text("utf-8-sig"))
    assert settings["mcp"]["openharness"]["command"] == [str(BIN / "openharness")]
    assert list(settings["permission"])[1:] == ["bash*", "shell*"]  # the last rule counts
    findings = sandbox.json("doctor", check=False)["findings"]
    assert {one["status"] for one in findings if one["subject"] == "opencode"} == {"ok"}
    sandbox.ohctl("uninstall")
    assert path.read_bytes() == text.encode()


def test_one_word_for_every_permission_is_not_overwritten(sandbox):
    path = write(sandbox.home / ".config/opencode/opencode.json", '{"permission": "ask"}')

    refusal = init(sandbox, "--allow-read", check=False)

    assert "permission" in refusal.stdout and path.read_text() == '{"permission": "ask"}'
    init(sandbox)
    assert pyjson5.decode(path.read_text())["permission"] == "ask"
