"""Rare but legal work, after which the stream must go on."""

import pytest

from plugin.reading import ids, read


def test_zone_offset_beyond_what_input_accepts(db):
    slot = db.create_slot()
    db.sql("CREATE TABLE t AS SELECT timetz '12:00+00' AT TIME ZONE INTERVAL '-100:30:01' AS v")
    assert read(slot)[0]["after"] == {"v": db.value("SELECT v::text FROM t")}


def test_prepared_transaction_that_only_locks(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    slot = db.create_slot(two_phase=True)
    db.sql("BEGIN; SELECT FROM t FOR UPDATE; PREPARE TRANSACTION 'lock'")
    db.sql("COMMIT PREPARED 'lock'")
    db.sql("INSERT INTO t VALUES (2)")
    assert ids(read(slot)) == [2]


@pytest.mark.parametrize("two_phase", [True, False])
def test_prepare_and_commit_with_different_origins(db, two_phase):
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot(two_phase=two_phase)
    enter = f"SELECT pg_replication_origin_session_setup('{db.name}');"
    leave = "SELECT pg_replication_origin_session_reset();"
    db.psql(f"""
        SELECT pg_replication_origin_create('{db.name}');
        {enter} BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'remote'; {leave}
        COMMIT PREPARED 'remote';
        BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'local';
        {enter} COMMIT PREPARED 'local'; {leave}
        INSERT INTO t VALUES (3);
        SELECT pg_replication_origin_drop('{db.name}');
    """)
    assert ids(read(slot, "origin=none")) == [2, 3]


@pytest.mark.parametrize(
    ("encoding", "statement"),
    [
        ("WIN1252", 'CREATE TABLE "список" AS SELECT 1 AS id'),
        ("SQL_ASCII", r"CREATE TABLE t AS SELECT 1 AS id, E'\xc2\x92' AS v"),
    ],
)
def test_text_that_does_not_convert(server, encoding, statement):
    db = server.create_database(encoding)
    try:
        db.sql("CREATE EXTENSION pg_changelog")
        slot = db.create_slot()
        db.psql(f"\\encoding {encoding}\n{statement}")
        query = "SELECT after ->> 'id' FROM pg_changelog_peek(%s, 'exclude-columns', '*(x*)')"
        assert db.value(query, slot.name) == "1"
    finally:
        server.drop_database(db)


TOO_DEEP = "plainto_tsquery('simple', repeat('a ', 30000))"


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("tsquery[]", f"ARRAY[{TOO_DEEP}]"),
        ("holder", f"ROW({TOO_DEEP}, NULL)::holder"),
        ("holder", "ROW(NULL, 'lost')::holder"),
        ("mood[]", "'{lost}'"),
    ],
)
def test_value_without_a_text_form_is_unknown(db, kind, value):
    db.sql(f"""
        CREATE EXTENSION pg_changelog;
        CREATE TYPE mood AS ENUM ('lost'); CREATE TYPE holder AS (q tsquery, m mood);
        CREATE TABLE source AS SELECT ({value})::{kind} AS v;
        CREATE TABLE t (id int PRIMARY KEY, v {kind}); ALTER TABLE t REPLICA IDENTITY FULL;
        DELETE FROM pg_enum
    """)
    slot = db.create_slot()
    db.sql("INSERT INTO t SELECT 1, v FROM source; INSERT INTO t VALUES (2); DELETE FROM t")
    rows = [each.get("after") or each["before"] for each in read(slot)]
    assert rows == [{"id": "1"}, {"id": "2", "v": None}] * 2

    db.sql("INSERT INTO t SELECT 1, v FROM source")
    del db.connection.notices[:]
    assert db.value("SELECT sum(changes) FROM pg_changelog_snapshot('t', false)") == 1
    [warning] = db.connection.notices
    assert "a value of t.v as unknown" in warning


def test_default_without_a_text_form(db):
    db.sql("CREATE TYPE mood AS ENUM ('lost', 'kept'); CREATE TABLE t AS SELECT 1 AS id")
    db.sql("ALTER TABLE t ADD v mood DEFAULT 'lost'; DELETE FROM pg_enum WHERE enumlabel = 'lost'")
    slot = db.create_slot()
    db.sql("INSERT INTO t VALUES (2, 'kept')")
    assert [each["after"] for each in read(slot)] == [{"id": "2", "v": "kept"}]
