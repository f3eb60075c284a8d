"""Finds out which sessions in an agent's database appeared, changed or went."""

import os

from openharness_agents.contract.reading.fields import WRONG_SHAPE
from openharness_agents.parsing.records import Locked, UnknownFormat, Unreadable
from openharness_agents.sources import sqlite
from openharness_agents.sources.database import DatabaseSource
from openharness_daemon.catalog.changes.nodes import (
    Database,
    File,
    Listener,
    is_just_written,
    stable_id,
)


def catch_up(database: Database, status: os.stat_result, listener: Listener) -> None:
    """List the database again if it has changed, and report the sessions that differ."""
    source, problems = database.root.source, database.root.problems
    assert isinstance(source, DatabaseSource)
    stamp = hash(sqlite.stamp(database.path))
    if stamp == database.stamp:
        return
    database.stamp = None if is_just_written(status) else stamp
    problems.pop(database.path, None)
    database.unknown_format = None
    try:
        versions, database.unknown_format = source.listing(database.path)
    except Locked as error:  # The sessions stay as they were last seen.
        database.stamp, problems[database.path] = None, str(error)
        return
    except UnknownFormat as error:
        versions, database.unknown_format = {}, str(error)
    except (OSError, Unreadable, *WRONG_SHAPE) as error:
        versions, problems[database.path] = {}, str(error)
    earlier, database.versions = database.versions, versions
    for name in {name for name, _ in earlier.items() ^ versions.items()}:
        if name in versions:
            _update(database, str(name), stable_id(versions[name]), listener)
        else:
            listener.removed(file := database.files.pop(str(name)))
            database.root.unassigned_files.discard(file)


def _update(database: Database, name: str, version: int, listener: Listener) -> None:
    if not (file := database.files.get(name)):
        file = database.files[name] = File(database, name)
        listener.found(file)
    if file.signature != version:
        file.signature = version
        listener.changed(file, 0)
