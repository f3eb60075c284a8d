"""Finds a project's teams and chooses one."""

import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from openharness_agents.contract.launching.launcher import repository_of
from openharness_daemon.errors import Ambiguous, NotFound, OpenHarnessError
from openharness_daemon.teams.files import HARNESS_DIR, MANIFEST_NAME, read_text
from openharness_daemon.teams.manifest import SLUG, SPEC_ID, Manifest, slug_of
from openharness_daemon.teams.validation import (
    Diagnostic,
    ParsedManifest,
    check_text,
    teammate_names,
)


@dataclass
class ManifestFile:
    """A manifest file, valid or not. `path` is relative to `project`, which is a real path."""

    project: Path
    path: str
    slug: str
    parsed: ParsedManifest

    @property
    def manifest(self) -> Manifest:
        """Raises an error that lists every problem, if there are any."""
        if self.parsed.manifest is None:
            raise invalid_manifest(self.path, self.parsed.errors)
        return self.parsed.manifest

    @property
    def teammate_names(self) -> set[str]:
        """The valid names of teammates, even if the manifest has errors elsewhere."""
        return teammate_names(self.parsed.data)


def invalid_manifest(path: str, errors: list[Diagnostic]) -> OpenHarnessError:
    lines = "".join(f"\n  {error}" for error in errors)
    return OpenHarnessError(f"{path} is not valid:{lines}", [asdict(error) for error in errors])


def project_directory(project: str | Path) -> Path:
    directory = Path(os.path.realpath(project))
    if not directory.is_dir():
        raise NotFound(f"{project} is not a directory; name the project with --project")
    return directory


def team_root(project: str | Path) -> Path:
    """The directory whose teams serve `project`: itself, or one above it in its repository."""
    start = project_directory(project)
    top = repository_of(start)
    if top == Path.home().resolve():
        return start
    inside = (at for at in (start, *start.parents) if at.is_relative_to(top))
    return next((at for at in inside if _manifest_paths(at)), start)


def find_teams(project: Path) -> list[ManifestFile]:
    """The teams of exactly this directory, invalid ones included."""
    return [read_manifest(project, path) for path in _manifest_paths(project)]


def choose_team(project: str | Path, name: str | None = None) -> ManifestFile:
    """The team with this slug, spec id, name or path, or else the only team.

    The team's `project` may lie above the given directory, and is the one to work in.
    """
    root = team_root(project)
    teams = find_teams(root)
    if not teams:
        raise NotFound(
            f"{root} has no team; create one with `ohctl harness build`, or use `run --agent`"
        )
    slugs = ", ".join(team.slug for team in teams)
    if name is None:
        if len(teams) > 1:
            raise Ambiguous(f"{root} has several teams; name one of {slugs}")
        return teams[0]
    matches = [team for team in teams if team.slug == name.lower()] or [
        team for team in teams if name.casefold() in _other_names(team)
    ]
    if not matches:
        raise NotFound(f"{root} has no team {name!r}; its teams are {slugs}")
    if len(matches) > 1:
        paths = " and ".join(team.path for team in matches)
        raise Ambiguous(f"{paths} are each called {name!r}; give them different slugs")
    return matches[0]


def read_manifest(project: Path, path: str) -> ManifestFile:
    try:
        parsed = check_text(read_text(project / path))
    except OSError as error:
        parsed = ParsedManifest(errors=[Diagnostic("", f"cannot be read: {error.strerror}")])
    return ManifestFile(project, path, _slug(path, parsed), parsed)


def _manifest_paths(project: Path) -> list[str]:
    """The name may have any letter case, since a team may come from a disk that ignores case."""
    home = project / HARNESS_DIR
    any_case = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", MANIFEST_NAME)
    found = [*sorted(home.glob(any_case)), *sorted(home.glob(f"*/{any_case}"))]
    # A folder has one team. The name in lower case sorts last, so it wins.
    by_folder = {path.parent: path for path in found}
    return [path.relative_to(project).as_posix() for path in by_folder.values()]


def _slug(path: str, parsed: ParsedManifest) -> str:
    """A broken manifest needs a name too, or it could not be edited or removed."""
    slug, spec_id = parsed.data.get("slug"), parsed.data.get("spec_id")
    if isinstance(slug, str) and re.fullmatch(SLUG, slug):
        return slug
    if isinstance(spec_id, str) and re.fullmatch(SPEC_ID, spec_id):
        return slug_of(spec_id)
    folder = Path(path).parent
    return "default" if folder == Path(HARNESS_DIR) else folder.name


def _other_names(team: ManifestFile) -> set[str]:
    names = (team.parsed.data.get(key, team.slug) for key in ("spec_id", "name"))
    return {str(name).casefold() for name in (*names, team.slug.removesuffix("-team"), team.path)}
