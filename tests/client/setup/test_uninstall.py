import shutil

import pytest

from tests.client.setup.support import (
    CLAUDE,
    CODEX,
    GEMINI,
    PERMISSIONS,
    SETTINGS,
    converse,
    findings,
    init,
    servers,
    settings_of,
    snapshot,
    write,
)


def files_of(sandbox):
    return {name: data for name, data in settings_of(sandbox).items() if data is not None}


def test_uninstall_of_one_agent_leaves_the_others_and_the_daemon(sandbox, home):
    init(sandbox)
    sandbox.start_daemon()

    sandbox.ohctl("uninstall", "--agent", "codex")

    assert (home / CODEX).read_text() == SETTINGS[CODEX]
    assert "openharness" in servers(home / GEMINI)
    assert sandbox.daemon_pid()


@pytest.mark.slow
def test_uninstall_finds_relocated_homes_without_the_variables(sandbox):
    moved = {name: sandbox.home / name for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME")}
    init(sandbox, "--agent", "claude,codex", env=moved)
    assert "openharness" in servers(moved["CLAUDE_CONFIG_DIR"] / CLAUDE)

    sandbox.ohctl("uninstall")

    assert settings_of(sandbox) == {}


def test_data_stays_until_purge_which_spares_what_is_not_ours(sandbox, home):
    init(sandbox)
    link = {"old": home / "gone", "new": sandbox.folder("app")}
    sandbox.call("projects.link", **link)
    theirs = write(sandbox.state_dir / "daemon.json", "mine")

    before = snapshot(home).keys()
    sandbox.ohctl("uninstall", "--purge", "--dry-run")
    assert snapshot(home).keys() >= before
    sandbox.ohctl("uninstall")
    assert converse(sandbox, ["uninstall", "--purge"], "")[0] == 1
    sandbox.call("projects.unlink", old=link["old"])

    sandbox.ohctl("uninstall", "--purge")
    assert list(sandbox.state_dir.iterdir()) == [theirs]
    theirs.unlink()
    sandbox.ohctl("uninstall", "--purge")
    assert not sandbox.state_dir.exists()


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["kept", "jobs"])
def test_purge_never_deletes_the_only_copy_of_a_teammates_work(sandbox, folder):
    work = write(sandbox.state_dir / folder / "3f9a/new.py", "work")
    database = write(sandbox.state_dir / "state.db", "")

    done = sandbox.ohctl("uninstall", "--purge", "--yes", "--force", "--json", check=False)

    assert [each["path"] for each in findings(done, "error")] == [str(work.parent)]
    assert work.exists()
    assert database.exists()


def test_purge_deletes_read_only_folders_and_follows_no_link(sandbox):
    outside = write(sandbox.home / "outside/file", "mine").parent
    outside.chmod(0o750)
    cache = write(sandbox.state_dir / "trash/1/cache/file", "").parent
    (cache / "link").symlink_to(outside)
    cache.chmod(0o500)

    sandbox.ohctl("uninstall", "--purge")

    assert not sandbox.state_dir.exists()
    assert (snapshot(outside), outside.stat().st_mode & 0o777) == ({"file": b"mine"}, 0o750)


def test_where_init_never_ran_nothing_is_changed_or_created(sandbox, home):
    write(home / CODEX, '[mcp_servers.openharness]\ncommand = "openharness"\n')
    before = snapshot(home)

    assert "codex mcp remove openharness" in sandbox.ohctl("uninstall").stdout
    assert snapshot(home) == before


def test_a_damaged_record_is_named(sandbox):
    write(sandbox.state_dir / "setup.json", "{")
    assert "setup.json is damaged" in sandbox.ohctl("uninstall", check=False).stderr


@pytest.mark.slow
@pytest.mark.parametrize("init_again", [False, True])
def test_our_entries_go_even_after_the_state_directory_was_deleted(sandbox, home, init_again):
    before = files_of(sandbox)
    init(sandbox, "--allow-read")
    shutil.rmtree(sandbox.state_dir)

    if init_again:
        init(sandbox, "--no-allow-read")
        assert "brief" not in (home / PERMISSIONS).read_text()
        assert not list(home.glob(".gemini/policies/*"))
    sandbox.ohctl("uninstall")

    assert files_of(sandbox) == before


@pytest.mark.slow
def test_the_entries_of_another_state_directory_stay(sandbox, home):
    init(sandbox)
    before = snapshot(home)
    sandbox.ohctl("uninstall", env={"OPENHARNESS_HOME": home / "another"})
    assert snapshot(home) == before
