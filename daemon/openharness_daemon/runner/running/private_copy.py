"""The first stage of a held job."""

from dataclasses import dataclass

from openharness_daemon.runner.job.ledger import JobLedger
from openharness_daemon.runner.planning import trust
from openharness_daemon.runner.running import commands
from openharness_daemon.runner.tree import held
from openharness_daemon.teams.team import Team


@dataclass
class PrivateCopy:
    ledger: JobLedger
    team: Team

    def run(self) -> None:
        ledger, team = self.ledger, self.team
        held.open_copy(ledger, team)
        directory = ledger.directory
        trust.check_worktree(team, directory)
        as_the_user_has_them = team.settings_changes(directory)
        held.restore_work(ledger)
        trust.check_unchanged(team, directory, as_the_user_has_them)
        ledger.log(f"works in a private copy, {directory}")
        if command := team.manifest.setup:
            ledger.log("running the setup command")
            env = commands.environment_for(ledger, directory, "setup")
            commands.set_up(ledger, command, directory, env)
        ledger.settings_of_copy = team.settings_changes(directory)
