"""Fixtures for the tests in test/AREA/test_*.py.

To run one file, build first, and give pytest the same BUILD and PG_CONFIG as make:

    make all venv
    build/venv/bin/pytest test/plugin/test_options.py

Any Python with test/requirements.txt installed will do. A typical test:

    def test_insert(db):
        db.sql("CREATE TABLE t (id int PRIMARY KEY)")
        slot = db.create_slot()
        db.sql("INSERT INTO t VALUES (1)")
        assert [change["after"] for change in slot.changes()] == [{"id": "1"}]

| Module           | Offers                                                                    |
|------------------|---------------------------------------------------------------------------|
| support.server   | Server: restart, crash, promote, catch_up, log, major                     |
| support.database | Database: sql, value, psql, connect, lsn, create_slot, dsn, env           |
| support.slot     | Slot: changes, receive, stream, peek, get, copy; messages_until           |
| support.programs | changelog, read_changes, run, wait_until, CommandError, BUILD, ROOT       |

test/ is on the import path, so test/AREA/helper.py is imported as `AREA.helper`.
"""

from contextlib import ExitStack

import pytest

from support.programs import forget_libpq_variables
from support.server import Server

forget_libpq_variables()


@pytest.fixture(scope="session")
def server():
    """The server that one worker's tests share. To restart or reconfigure one, use start_server."""
    shared = Server()
    yield shared
    shared.remove()


@pytest.fixture
def create_database(server):
    """create_database(encoding="UTF8") gives a database that is dropped after the test."""
    with ExitStack() as cleanup:

        def create(encoding="UTF8"):
            database = server.create_database(encoding)
            cleanup.callback(server.drop_database, database)
            return database

        yield create


@pytest.fixture
def db(create_database):
    """A fresh database. Roles and replication origins belong to the server, so they outlive it."""
    return create_database()


@pytest.fixture
def start_server():
    """start_server(settings=None, standby_of=None) gives a server for this test alone."""
    with ExitStack() as cleanup:

        def start(settings=None, standby_of=None):
            started = Server(settings, standby_of)
            cleanup.callback(started.remove)
            return started

        yield start
