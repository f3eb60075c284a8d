"""Getting at a session without the daemon."""

import pytest

from openharness_agents import AGENTS
from openharness_agents.parsing.records import Unreadable
from openharness_agents.parsing.zstd import zstd
from openharness_agents.sources import locate
from tests.support.transcripts import Claude, Codex, Gemini


def test_a_decompression_bomb_is_refused_before_much_is_parsed(tmp_path):
    line = b'{"type": "event_msg", "payload": {"type": "x"}}\n'
    (bomb := tmp_path / "bomb.jsonl.zst").write_bytes(zstd.compress(line * 200_000) * 60)
    parsed = []

    with pytest.raises(Unreadable, match="expands"):
        parsed.extend(span for _, span, _ in AGENTS["codex"].source.records(str(bomb)))

    assert parsed[-1][1] < 2 << 20


@pytest.mark.parametrize("packed", [False, True])
def test_records_from_a_line_on(tmp_path, packed):
    rollout = Codex(tmp_path, "/p")
    for _ in range(6):
        rollout.prompt("x" * 30_000).answer("y")
    source, path = AGENTS["codex"].source, str((rollout.compress() if packed else rollout).path)
    every = list(source.records(path))

    for number, (_, (line, offset, _), _) in enumerate(every):
        assert list(source.records(path, first_line=line)) == every[number:]
        assert source.line_at(path, offset) == line
    assert source.line_at(path, -1) == len(every)
    assert not list(source.records(path, first_line=100))


def test_only_a_session_in_an_agents_own_store_is_located(tmp_path):
    env = {"HOME": str(tmp_path)}
    transcript = Claude(tmp_path, "/p").turn()
    (secret := tmp_path / "secret.jsonl").write_text("{}\n")
    (link := transcript.path.with_name("link.jsonl")).symlink_to(secret)
    moved = Claude(tmp_path, "/q").turn()
    moved.path.parent.symlink_to(moved.path.parent.rename(tmp_path / "disk"))

    for session in (transcript, moved, Codex(tmp_path, "/p"), Gemini(tmp_path, "/p")):
        assert locate(str(session.path), env) == (
            AGENTS[session.agent],
            str(session.path.resolve()),
        )
    settings = (".claude/settings.json", ".codex/session_index.jsonl", ".gemini/projects.json")
    for path in (secret, link, transcript.path.parent, *(tmp_path / name for name in settings)):
        with pytest.raises(ValueError, match="not a session"):
            locate(str(path), env)
