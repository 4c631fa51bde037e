"""Chunks, plans and streams."""

import json

import duckdb
import pyarrow as pa
import pytest
from pg_changelog import Error, ErrorCode, Exporter, History, Plan, Reader, Unknown, fills


def rows_of(batches, *columns):
    return [
        tuple(row[name] for name in columns)
        for batch in batches
        for row in pa.record_batch(batch).to_pylist()
    ]


def test_small_transactions_are_joined_by_table_in_order(record):
    script = "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);"
    for i in range(0, 100, 2):
        script += f"""BEGIN; INSERT INTO a VALUES ({i}); INSERT INTO b VALUES ({i});
            DELETE FROM a; INSERT INTO a VALUES ({i + 1}); DELETE FROM a; COMMIT;"""
    reader = Reader(record(script))
    chunk = Exporter(reader).read()
    a, b = chunk.batches
    assert (a.table.name, a.num_rows, b.table.name, b.num_rows) == ("a", 200, "b", 50)
    assert rows_of([a], "id", "_change_type") == [
        (i, kind) for i in range(100) for kind in ("INSERT", "DELETE")
    ]
    assert (b.lsn, b.seq) == rows_of([b], "_commit_version", "_sequence")[0] == (a.lsn, 1)
    assert chunk.whole and chunk.caught_up
    assert chunk.position == reader.position == a.last_lsn


def test_a_large_transaction_comes_in_bounded_chunks(record):
    file = record("""CREATE TABLE t (id int, pad text); INSERT INTO t VALUES (0);
        INSERT INTO t SELECT i, repeat('x', 100) FROM generate_series(1, 50000) i""")
    exporter = Exporter(Reader(file))
    chunks = [exporter.read(500_000)]
    while not chunks[-1].caught_up:
        chunks.append(exporter.read(500_000))
    table = pa.Table.from_batches(pa.record_batch(b) for c in chunks for b in c.batches)
    first, second = table["_commit_version"].unique().to_pylist()
    assert table["id"].to_pylist() == list(range(50001))
    assert max(batch.nbytes for chunk in chunks for batch in chunk.batches) < 2_000_000
    assert {(c.whole, c.position) for c in chunks} == {(False, first), (True, second)}


def test_context_and_ddl_events(db, record):
    db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    file = record("""CREATE TABLE p (id int) PARTITION BY LIST (id);
        CREATE TABLE p1 PARTITION OF p DEFAULT;
        BEGIN; SELECT pg_changelog_set_context('{"ticket": 7}'); INSERT INTO p VALUES (1); COMMIT;
        ALTER TABLE p DETACH PARTITION p1; DROP TABLE p""")
    chunk = Exporter(Reader(file)).read()
    detach, drop = [event for event in chunk.events if event.action in ("detach", "drop")]
    [(context, partition)] = rows_of(chunk.batches, "_context", "_partition_id")
    assert (json.loads(context)["data"], partition) == ({"ticket": 7}, detach.partition.id)
    assert (detach.table.name, detach.partition.name) == ("p", "p1")
    assert (drop.table, drop.partition, drop.command) == (detach.table, None, "DROP TABLE")


def test_plans_rename_skip_and_hear_of_each_description(record):
    file = record("""CREATE TABLE t (id int PRIMARY KEY, _xid date); CREATE TABLE other (id int);
        INSERT INTO t VALUES (1); INSERT INTO other VALUES (1); UPDATE t SET _xid = 'infinity';
        ALTER TABLE t ADD n numeric(4,1) DEFAULT 'NaN', ADD m int DEFAULT 7; UPDATE t SET id = 2""")
    first = next(Reader(file)).lsn
    met = []

    def plan(table, lsn, seq):
        if table.name == "other":
            return None
        met.append(table)
        return Plan([f"c{column.id}" for column in table.columns], first, before_image=False)

    batches = Exporter(Reader(file), plan=plan).read().batches
    assert rows_of(batches, "_change_type", "c1", "_rescued", "_unknown_columns") == [
        ("UPDATE_AFTER", 1, '{"c2":"infinity"}', None),
        ("UPDATE_BEFORE", 1, None, ["c2", "c3", "c4"]),
        ("UPDATE_AFTER", 2, '{"c2":"infinity","c3":"NaN"}', None),
    ]
    old, new = met
    assert [batch.table for batch in batches] == met
    assert [(each.kind, each.after.name, each.fill) for each in old.diff(new)] == [
        ("column_added", "n", "NaN"),
        ("column_added", "m", "7"),
    ]
    assert (
        old.diff(next(iter(Reader(file, tables="public.other"))).table)[0].fill is Unknown.UNKNOWN
    )
    assert rows_of([fills(new)], "_xid_", "m", "_rescued") == [(None, 7, '{"n":"NaN"}')]


@pytest.mark.parametrize(
    ("plan", "raised", "said"),
    [
        (lambda *_: Plan(["a"]), ValueError, "needs 2 distinct names"),
        (lambda *_: Plan(["a", "a"]), ValueError, "needs 2 distinct names"),
        (lambda *_: Plan(["a", "_xid"]), Error, "as a history column is"),
        (lambda *_: Plan(["a", 5]), TypeError, "must be str"),
        (lambda *_: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_bad_plan_ends_the_export(record, plan, raised, said):
    reader = Reader(record("CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 2)"))
    exporter = Exporter(reader, plan=plan)
    with pytest.raises(raised, match=said):
        exporter.read()
    with pytest.raises(Error):
        exporter.read()
    assert reader.position == 0


def test_a_plan_cannot_close_its_reader(record):
    reader = Reader(record("CREATE TABLE t (a int); INSERT INTO t VALUES (1)"))
    with pytest.raises(Error, match="in use by another call"):
        Exporter(reader, plan=lambda *_: reader.close()).read()


def test_what_precedes_damage_is_delivered(record):
    file = record("CREATE TABLE t (id int); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
    data = bytearray(file.read_bytes())
    data[-3] ^= 1
    file.write_bytes(data)
    with Reader(file) as reader:
        exporter = Exporter(reader)
        chunk = exporter.read()
        with pytest.raises(Error) as raised:
            exporter.read()
    assert raised.value.code == ErrorCode.DAMAGED
    assert rows_of(chunk.batches, "id", "_commit_version") == [(1, chunk.position)]
    with pytest.raises(OSError, match="checksum"):
        pa.table(History(file))


def test_a_stream_holds_one_table_with_one_shape(record):
    file = record("""CREATE TABLE a (id int); CREATE TABLE b (id int);
        INSERT INTO a SELECT generate_series(1, 30000); INSERT INTO b VALUES (1);
        ALTER TABLE b ADD n int; INSERT INTO b VALUES (2, 3)""")
    history = History(file, table="public.a")
    assert duckdb.from_arrow(history).aggregate("sum(id)").fetchall() == [(450015000,)]
    assert pa.table(history).num_rows == 30000
    assert pa.table(History(file, table="public.none")).num_rows == 0
    with pytest.raises(pa.ArrowInvalid, match='both "public"."a" and "public"."b"'):
        pa.table(History(file))
    with pytest.raises(pa.ArrowInvalid, match='columns of "public"."b" change at'):
        pa.table(History(file, table="public.b"))
    later = History(file, table="public.b", after=next(Reader(file, tables="public.b")).lsn)
    assert pa.table(later)["n"].to_pylist() == [3]
