"""Rewrites arrive as reloads, and the library says how a table's description changed."""

import pytest

from format.stranger.transactions import transactions
from plugin.library import UNKNOWN, Reader
from plugin.reading import (
    TINY_FRAMES,
    column,
    ids,
    large_text,
    outline,
    read,
    receive,
    stream_early,
)

RELOAD = ["truncate t rewrite", "snapshot t 1", "snapshot t 2"]


@pytest.fixture
def slot(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int, body text)")
    db.sql(f"INSERT INTO t VALUES (1, 1, {large_text()}), (2, NULL, 'b')")
    return db.create_slot()


@pytest.mark.parametrize(
    "rewrite",
    [
        "ALTER TABLE t ALTER n TYPE text USING 'n' || n",
        "ALTER TABLE t ADD r int DEFAULT random() * 1000",
        "ALTER TABLE t ADD g int GENERATED ALWAYS AS (id * 2) STORED, DROP n",
        "ALTER TABLE t SET UNLOGGED; UPDATE t SET n = 7; ALTER TABLE t SET LOGGED",
    ],
)
def test_rewrite_is_a_reload_with_the_new_rows(db, slot, rewrite):
    db.psql(rewrite)
    changes = read(slot)
    assert outline(changes) == RELOAD
    rows = "SELECT (SELECT json_object_agg(key, value) FROM json_each_text(to_json(t))) FROM t"
    assert [(change["after"],) for change in changes[1:]] == db.sql(rows + " ORDER BY id")
    assert changes[1]["key"] == ["id"]
    assert read(slot, "rewrites=off") == []


def test_two_rewrites_in_one_transaction_are_two_reloads(db, slot):
    db.sql("ALTER TABLE t ALTER n TYPE bigint; ALTER TABLE t ALTER n TYPE text USING id * 3")
    changes = read(slot)
    assert outline(changes) == RELOAD * 2
    assert column(changes, "n") == ["1", None, "3", "6"]


def test_streamed_rewrite_is_one_reload_and_a_rolled_back_one_is_none(db, slot):
    db.sql("INSERT INTO t SELECT generate_series(3, 2000)")
    slot.get()
    stream_early(db)
    db.psql("""
        BEGIN;
        SAVEPOINT s;
        ALTER TABLE t ALTER n TYPE text;
        ROLLBACK TO s;
        ALTER TABLE t ALTER n TYPE bigint;
        COMMIT;
    """)
    changes = read(slot, "streaming=on", TINY_FRAMES)
    assert [change["op"] for change in changes] == ["truncate"] + ["snapshot"] * 2000
    assert sorted(ids(changes)) == list(range(1, 2001))


def test_differences_between_descriptions(db, slot):
    steps = [
        ("SELECT", []),
        ("ALTER TABLE t ADD a int DEFAULT 7", [("added", None, "a", "7")]),
        ("ALTER TABLE t ADD b text[] DEFAULT '{x}'", [("added", None, "b", "{x}")]),
        ("ALTER TABLE t ADD c text", [("added", None, "c", None)]),
        ("ALTER TABLE t RENAME c TO d", [("renamed", "c", "d", None)]),
        ("ALTER TABLE t ALTER d TYPE varchar", [("retyped", "d", "d", None)]),
        (
            "ALTER TABLE t DROP d, ADD d int",
            [("dropped", "d", None, None), ("added", None, "d", None)],
        ),
        ("ALTER TABLE t ADD e int DEFAULT 1; VACUUM FULL t", [("added", None, "e", UNKNOWN)]),
        ("ALTER TABLE t REPLICA IDENTITY FULL", [("key", None, None, None)]),
        ("CREATE INDEX ON t (a); ALTER TABLE t ALTER a SET DEFAULT 8", []),
        ("CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s", [("table renamed", None, None, None)]),
        ("DROP TABLE s.t; CREATE TABLE s.t (id int)", [("replaced", None, None, None)]),
    ]
    script = "".join(
        f"{step}; INSERT INTO t (id) VALUES ({10 + row});" for row, (step, _) in enumerate(steps)
    )
    db.psql("SET search_path = public, s;" + script)
    changes = Reader(receive(slot)).changes()
    assert [change.differences for change in changes] == [expected for _, expected in steps]


def test_description_follows_renames_that_do_not_touch_the_table(db):
    db.psql("""
        CREATE SCHEMA a;
        CREATE TYPE a.mood AS ENUM ('ok');
        CREATE TYPE pair AS (x int);
        CREATE TABLE a.t (m a.mood, p pair);
    """)
    slot = db.create_slot()
    db.psql("""
        INSERT INTO a.t VALUES ('ok', '(1)');
        ALTER SCHEMA a RENAME TO b;
        INSERT INTO b.t VALUES ('ok', '(1)');
        ALTER TYPE b.mood RENAME TO feeling;
        ALTER TYPE pair ADD ATTRIBUTE y int;
        INSERT INTO b.t VALUES ('ok', '(1,2)');
    """)
    tables = [each.changes[0].table for each in transactions(receive(slot))]
    assert [(table["table"][1], table["columns"][0][5][1]) for table in tables] == [
        ("a", "a.mood"),
        ("b", "b.mood"),
        ("b", "b.feeling"),
    ]
    assert column(read(slot), "p") == ["(1)", "(1)", "(1,2)"]


def test_description_holds_ids_flags_and_modifiers(db):
    db.psql("""
        CREATE TABLE t (gone int, id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            v varchar(5) NOT NULL UNIQUE, g int GENERATED ALWAYS AS (1) STORED);
        ALTER TABLE t DROP gone, REPLICA IDENTITY USING INDEX t_v_key;
    """)
    slot = db.create_slot()
    db.sql("INSERT INTO t (v) VALUES ('a')")
    [transaction] = transactions(receive(slot))
    table = transaction.changes[0].table
    assert table["table"] == [db.value("SELECT 't'::regclass::oid"), "public", "t"]
    assert (table["identity"], table["key"], table["primary_key"]) == ("i", [1], [0])
    assert [each[:6] for each in table["columns"]] == [
        [2, "id", 3, 5, None, [23, "integer", -1]],
        [3, "v", 8, 1, None, [1043, "character varying(5)", 9]],
        [4, "g", 3, 2, None, [23, "integer", -1]],
    ]


def test_column_added_right_after_a_reload_has_its_fill_value(db, slot):
    db.psql("""
        ALTER TABLE t ALTER n TYPE bigint;
        ALTER TABLE t ADD extra int;
        INSERT INTO t VALUES (3);
    """)
    assert Reader(receive(slot)).changes()[-1].differences == [("added", None, "extra", None)]
