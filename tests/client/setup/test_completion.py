"""Each real shell completes from the script that we print."""

import shutil

import pexpect
import pytest

from tests.support.jobs import mate
from tests.support.stand_in import ScriptedProject
from tests.support.transcripts import Claude

LOAD = {
    "bash": (["--norc"], "source ./ohctl.bash"),
    "zsh": (["-f"], "autoload -U compinit; compinit -u -D; source ./ohctl.zsh"),
}
CASES = {
    "ohctl unins": "uninstall",
    "ohctl init --allow-r": "--allow-read",
    "ohctl sessions --agent gem": "gemini-cli",
    "ohctl daemon rest": "restart",
    "ohctl session 4f1": "4f1c09ab-77",
    "ohctl brief 4f1": "4f1c09ab-77",
}


def script_for(sandbox, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    Claude(sandbox.home, "/p/app", id="4f1c09ab-77").turn()
    Claude(sandbox.home, "/p/app", id="4f1$(touch planted)").turn()
    (sandbox.home / f"ohctl.{shell}").write_text(sandbox.ohctl("completion", shell).stdout)
    return shutil.which(shell)


@pytest.mark.slow
@pytest.mark.parametrize("shell", LOAD)
def test_tab_completes_commands_flags_and_values(sandbox, shell):
    program, (flags, load) = script_for(sandbox, shell), LOAD[shell]
    env = sandbox.env | {"TERM": "dumb"}
    with pexpect.spawn(program, flags, cwd=sandbox.home, env=env, encoding="utf-8") as terminal:
        terminal.sendline(f'{load}; ohctl() {{ echo "got: $*."; }}; echo loaded$((1 + 1))')
        terminal.expect("loaded2", timeout=60)
        for typed, word in CASES.items():
            terminal.sendline(typed + "\t")
            terminal.expect(r"got: ([^$]*?)\.", timeout=60)
            assert terminal.match[1].split()[-1] == word
    assert not (sandbox.home / "planted").exists()


def test_fish_completes_commands_flags_and_values(sandbox):
    fish = script_for(sandbox, "fish")
    for typed, word in CASES.items():
        offered = sandbox.run(fish, "-c", f"source ohctl.fish; complete -C '{typed}'").stdout
        assert [line.split("\t")[0] for line in offered.splitlines()] == [word]


@pytest.mark.slow
def test_job_ids_complete(sandbox):
    fish, project = script_for(sandbox, "fish"), ScriptedProject(sandbox)
    project.team(mate("one"))
    job_id = project.run()["id"]

    typed = f"ohctl jobs undo {job_id[:2]}"
    assert (
        sandbox.run(fish, "-c", f"source ohctl.fish; complete -C '{typed}'").stdout.split()[0]
        == job_id
    )
