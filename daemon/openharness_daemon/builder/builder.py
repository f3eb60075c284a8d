"""The Builder's steps. Only these write to a project or record an approval."""

import threading
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from openharness_client.harness_results import Edited, Gated, Outcome, Plan
from openharness_daemon.builder import problems
from openharness_daemon.builder.analysis.model import Analysis
from openharness_daemon.builder.editing import ManifestEdits, edited
from openharness_daemon.builder.ownership import has_valid_checksum, with_checksum
from openharness_daemon.builder.planning.agent_files import agent_files
from openharness_daemon.builder.planning.checks import offer
from openharness_daemon.builder.planning.plan import make_plan
from openharness_daemon.builder.planning.store import Draft, Plans
from openharness_daemon.builder.writing.changeset import Changeset
from openharness_daemon.builder.writing.transaction import applied
from openharness_daemon.errors import InvalidParams, OpenHarnessError
from openharness_daemon.process.userdata import UserData
from openharness_daemon.teams import approval_text
from openharness_daemon.teams.agent_file import find_agent_file
from openharness_daemon.teams.approvals import Approvals
from openharness_daemon.teams.discovery import (
    ManifestFile,
    find_teams,
    invalid_manifest,
    project_directory,
    read_manifest,
)
from openharness_daemon.teams.files import agent_path, command_path
from openharness_daemon.teams.team import Team, load_team
from openharness_daemon.teams.validation import check_data

# This lock is held from the check of who wrote a file until the file is replaced.
_WRITING = threading.Lock()


class Consent(BaseModel, use_attribute_docstrings=True):
    yes: bool = False
    """The user approves. Without it, nothing is written and the error's data has `gate`."""
    dry_run: bool = False
    """Only answer with the approval text (`gate`) and what would be written."""
    digest: str | None = None
    """From the dry run; the call fails if the team has changed since."""
    force: bool = False
    """Overwrite files that the user wrote or changed."""


class Builder:
    def __init__(self, userdata: UserData, env: Mapping[str, str]) -> None:
        """`env` holds the user's variables, which say what is installed."""
        self._plans, self._approvals, self._env = Plans(userdata), Approvals(userdata), env

    def plan(self, project: Path, analysis: Analysis, answers: Mapping[str, str]) -> Plan:
        draft = make_plan(project, analysis, answers, self._env)
        loaded, changeset = self._prepare(draft)
        return {
            "id": self._plans.add(draft),
            "project": str(project),
            "slug": loaded.slug,
            "manifest": draft.manifest,
            "files": [*draft.agent_files, draft.manifest_path],
            "questions": draft.questions,
            "reasons": [{"choice": choice, "reason": why} for choice, why in draft.reasons],
            "gate": approval_text.describe(loaded) + changeset.describe(),
            "warnings": draft.warnings + problems.missing_agents(loaded.manifest, self._env),
        }

    def generate(
        self, plan_id: str, project: str | None, consent: Consent, activate: bool
    ) -> Gated:
        plan = self._plans.get(plan_id)
        if project and project_directory(project) != Path(plan.project):
            raise OpenHarnessError(f"plan {plan_id} is for {plan.project}, not for {project}")
        with _WRITING:
            loaded, changeset = self._prepare(plan)
            for other in find_teams(changeset.project):
                if other.slug == loaded.slug and other.path != plan.manifest_path:
                    raise OpenHarnessError(
                        f"{other.path} has taken the slug {other.slug}; plan again"
                    )
            if activate:
                changeset.put_command(loaded.slug)
            return self._write_if_approved(loaded, changeset, consent, approve=activate)

    def activate(self, team: ManifestFile, consent: Consent) -> Gated:
        with _WRITING:
            validation = problems.validate(team, self._env)
            if errors := validation["errors"]:
                lines = "".join(f"\n  {problems.as_line(error)}" for error in errors)
                raise OpenHarnessError(f"{team.slug} is not valid:{lines}", errors)
            loaded, changeset = load_team(team, self._env), Changeset(team.project, team.path)
            changeset.warnings += map(problems.as_line, validation["warnings"])
            changeset.put_command(team.slug)
            if not consent.force:
                changeset.skip_user_files()
            if missing := problems.missing_agents(team.manifest, self._env):
                if consent.yes and not consent.dry_run:
                    raise OpenHarnessError(f"{'; '.join(missing)}; install it, or change `agent`")
                changeset.warnings += missing
            return self._write_if_approved(loaded, changeset, consent, approve=True)

    def edit(
        self, team: ManifestFile, edits: ManifestEdits, analysis: Analysis, force: bool
    ) -> Edited:
        """Applies any edits, and brings the team's other files in line with its manifest."""
        with _WRITING:
            team = read_manifest(team.project, team.path)
            changeset = Changeset(team.project, team.path)
            if not team.parsed.data:
                raise invalid_manifest(team.path, team.parsed.errors)
            data = edited(team.parsed.data, edits)
            parsed, is_changed = check_data(data), data != team.parsed.data
            if is_changed and parsed.errors:
                causes = "; ".join(map(str, parsed.errors))
                raise InvalidParams(f"{team.path} would not be valid, so it is unchanged: {causes}")
            if not (manifest := parsed.manifest):
                raise invalid_manifest(team.path, parsed.errors)
            if is_changed:
                if (team.project / team.path).is_symlink():
                    raise OpenHarnessError(f"{team.path} is a symlink; edit the file that it names")
                if has_valid_checksum(team.parsed.data):
                    data = with_checksum(data)
                changeset.put_manifest(data, is_ours=True)
            files = agent_files(manifest, team.path, analysis)
            shared = changeset.used_by_other_teams()
            for path, text in files.items():
                found = find_agent_file(team.project, Path(path).stem)
                if found is None or (found == path and path not in shared):
                    changeset.put(path, text)
            changeset.remove_others(keep={*files, command_path(manifest.team_slug)})
            changeset.warnings += (f"{team.path}: {warning}" for warning in parsed.warnings)
            if not force:
                changeset.skip_user_files()
            with applied(team.project, changeset.changes):
                return {**changeset.outcome(manifest.team_slug), "offer": offer(manifest, analysis)}

    def remove(self, team: ManifestFile, force: bool) -> Outcome:
        with _WRITING:
            changeset = Changeset(team.project, team.path)
            changeset.put(team.path, None, is_ours=has_valid_checksum(team.parsed.data))
            paths = {agent_path(name) for name in team.teammate_names} | {command_path(team.slug)}
            for path in sorted(paths - changeset.used_by_other_teams()):
                changeset.put(path, None)
            changeset.remove_others(keep=paths)
            changeset.check(force)
            with applied(team.project, changeset.changes):
                self._approvals.revoke(team.project, team.slug)
            return changeset.outcome(team.slug)

    def _prepare(self, plan: Draft) -> tuple[Team, Changeset]:
        project, parsed = project_directory(plan.project), check_data(plan.manifest)
        team = ManifestFile(project, plan.manifest_path, plan.manifest["slug"], parsed)
        changeset = Changeset(project, plan.manifest_path)
        for path, text in plan.agent_files.items():
            changeset.put(path, text)
        current = read_manifest(project, plan.manifest_path).parsed.data
        changeset.put_manifest(
            plan.manifest, is_ours=current == plan.replaces and has_valid_checksum(current)
        )
        changeset.remove_others(keep={*plan.agent_files, command_path(team.slug)})
        return load_team(team, self._env, plan.agent_files), changeset

    def _write_if_approved(
        self, loaded: Team, changeset: Changeset, consent: Consent, approve: bool
    ) -> Gated:
        shown, digest = approval_text.describe(loaded) + changeset.describe(), loaded.digest()
        approval = self._approvals.find(changeset.project, loaded.slug)
        if approval and (changes := loaded.changes_since(approval.team)):
            lines = "".join(f"\n  {approval_text.one_line(change)}" for change in changes)
            shown += f"\n\nSince your last approval:{lines}"
        changeset.check(consent.force)
        outcome = changeset.outcome(loaded.slug)
        if consent.dry_run:
            return {**outcome, "gate": shown, "digest": digest, "active": False}
        if not consent.yes:
            message = "nothing was written: show `gate` to the user, then send `yes`"
            raise OpenHarnessError(message, {"gate": shown, "digest": digest})
        if consent.digest not in (None, digest):
            raise OpenHarnessError("the team changed after it was shown, so nothing was done")
        with applied(changeset.project, changeset.changes):
            if approve:
                self._approvals.record(loaded)
        return {**outcome, "gate": shown, "digest": digest, "active": approve}
