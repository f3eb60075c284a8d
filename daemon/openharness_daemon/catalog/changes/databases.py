"""Finds out which sessions in an agent's database appeared, changed or went."""

import os

from openharness_agents.contract.fields import WRONG_SHAPE
from openharness_agents.sources import sqlite
from openharness_agents.sources.database import DatabaseSource
from openharness_agents.sources.records import Locked, UnknownFormat, Unreadable
from openharness_daemon.catalog.changes.nodes import Database, File, is_just_written, stable_id
from openharness_daemon.catalog.index.indexer import Indexer


def catch_up(database: Database, status: os.stat_result, indexer: Indexer) -> None:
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
    except Locked as error:  # its sessions stay as they were last seen
        database.stamp, problems[database.path] = None, str(error)
        return
    except UnknownFormat as error:
        versions, database.unknown_format = {}, str(error)
    except (OSError, Unreadable, *WRONG_SHAPE) as error:
        versions, problems[database.path] = {}, str(error)
    earlier, database.versions = database.versions, versions
    for name in {name for name, _ in earlier.items() ^ versions.items()}:
        if name in versions:
            _update(database, str(name), stable_id(versions[name]), indexer)
        else:
            indexer.removed(file := database.files.pop(str(name)))
            database.root.placeless.discard(file)


def _update(database: Database, name: str, version: int, indexer: Indexer) -> None:
    if not (file := database.files.get(name)):
        file = database.files[name] = File(database, name)
        indexer.found(file)
    if file.signature != version:
        file.signature = version
        indexer.changed(file, 0)
