"""Contexts and DDL changes, as they reach a replication client."""

import pytest

from plugin.reading import TINY_FRAMES, decode, outline, read, stream_early
from support.slot import messages_until


@pytest.fixture
def slot(db):
    db.sql("CREATE EXTENSION pg_changelog; CREATE TABLE t (id int PRIMARY KEY)")
    stream_early(db)
    return db.create_slot()


def contexts(changes):
    return [change.get("context", {}).get("data") for change in changes]


def test_context_is_on_every_change_of_a_large_transaction(db, slot):
    db.psql("""
        SET application_name = 'shop';
        BEGIN;
        INSERT INTO t SELECT generate_series(1, 1000);
        SELECT pg_changelog_set_context('{"ticket": 7}');
        COMMIT;
        INSERT INTO t VALUES (0);
    """)
    context = {"user": "postgres", "application": "shop", "data": {"ticket": 7}}
    for options in [], [TINY_FRAMES, "messages=off"], ["streaming=on"]:
        assert [each.get("context") for each in read(slot, *options)] == [context] * 1000 + [None]


def test_context_of_a_streamed_savepoint_is_withdrawn_with_it(db, slot):
    with slot.stream("streaming=on") as cursor:
        db.sql("""
            BEGIN; SAVEPOINT s; SELECT pg_changelog_set_context('"undone"');
            INSERT INTO t SELECT generate_series(1, 2000)
        """)
        messages = messages_until(cursor, db.server.admin.lsn())
        assert messages
        db.sql("""
            ROLLBACK TO s; SELECT pg_changelog_set_context('"kept"');
            INSERT INTO t VALUES (1); COMMIT
        """)
        messages += messages_until(cursor, db.lsn())
    assert contexts(decode(b"".join(each.payload for each in messages))) == ["kept"]


def test_context_of_a_prepared_transaction(db, slot):
    prepared = db.create_slot(two_phase=True)
    db.sql("""
        BEGIN; SELECT pg_changelog_set_context('1'); INSERT INTO t VALUES (1);
        PREPARE TRANSACTION 'g'
    """)
    first = b"".join(prepared.get())
    db.sql("COMMIT PREPARED 'g'")
    assert contexts(decode(first + b"".join(prepared.get()))) == [1]


def test_get_loses_no_prepared_transaction(db, slot):
    prepared = db.create_slot(two_phase=True)
    query = "SELECT after FROM pg_changelog_get(%s)"
    db.sql("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'g'")
    assert db.sql(query, prepared.name) == []
    db.sql("COMMIT PREPARED 'g'")
    assert db.sql(query, prepared.name) == [({"id": 1},)]


def test_ddl_changes_keep_their_place_and_obey_table_filters(db, slot):
    db.psql("""
        SELECT pg_changelog_enable_ddl();
        CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);
        BEGIN;
        INSERT INTO t VALUES (1);
        ALTER TABLE p ATTACH PARTITION t DEFAULT;
        INSERT INTO t VALUES (2);
        DROP TABLE t;
        COMMIT;
    """)
    changes = read(slot, "messages=off")
    assert outline(changes) == ["ddl p", "insert t 1", "ddl p/t", "insert p/t 2", "ddl p/t"]
    assert [each["action"] for each in changes if each["op"] == "ddl"] == [
        "create",
        "attach",
        "drop",
    ]
    assert outline(read(slot, "exclude-tables=p")) == ["insert t 1"]


def test_peek_in_a_database_that_is_not_utf8(create_database):
    db = create_database("LATIN1")
    db.sql('CREATE EXTENSION pg_changelog; CREATE TABLE "café" ("é" text)')
    slot = db.create_slot()
    db.sql("""INSERT INTO "café" VALUES ('été'); UPDATE "café" SET "é" = 'à'""")
    assert db.sql('SELECT "table", changed, after FROM pg_changelog_peek(%s)', slot.name) == [
        ("café", None, {"é": "été"}),
        ("café", ["é"], {"é": "à"}),
    ]
