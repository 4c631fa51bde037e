"""Topics, keys, headers and values."""

import base64
import json
import random
import re
from collections import defaultdict

import pytest

from support.programs import changelog


def test_headers_tell_the_position_and_the_changed_columns(pipeline, db):
    pipeline.capture()
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a int, b numeric(5, 2))")
    db.sql("ALTER TABLE t REPLICA IDENTITY FULL, ADD c int DEFAULT 7")
    db.sql("INSERT INTO t VALUES (1, 1, 1); UPDATE t SET a = 1, b = 2; DELETE FROM t")

    insert, update, delete, tombstone = pipeline.deliver()

    lsn = update.value["source"]["lsn"]
    assert [r.position for r in (insert, update, delete)] == [(lsn, 0), (lsn, 1), (lsn, 2)]
    assert json.loads(update.value["source"]["sequence"]) == [str(lsn), "1"]
    assert (tombstone.key, tombstone.value, tombstone.position) == ({"id": 1}, None, (lsn, 2))
    assert update.headers["changelog.changed"] == '["b"]'
    assert update.headers["changelog.exact"] == "true"
    assert json.loads(insert.headers["changelog.table"]) == {
        "id": db.value("SELECT 't'::regclass::oid"),
        "key": ["id"],
        "columns": [
            {"id": 1, "name": "id", "type": "int32"},
            {"id": 2, "name": "a", "type": "int32"},
            {"id": 3, "name": "b", "type": "decimal(5,2)"},
            {"id": 4, "name": "c", "type": "int32", "fill": 7},
        ],
    }


def test_jsonl_sends_the_lines_of_changelog_cat(pipeline, db):
    pipeline.capture()
    db.sql("CREATE TABLE t (id numeric PRIMARY KEY, note text)")
    db.sql("INSERT INTO t VALUES (1.5, 'é'); UPDATE t SET id = 2; DELETE FROM t; TRUNCATE t")

    records = pipeline.deliver("--format", "jsonl")

    printed = changelog("cat", pipeline.log, "--format", "jsonl").stdout
    assert [record.raw_value.decode() for record in records] == printed.splitlines()
    assert [record.key for record in records] == [{"id": 1.5}, {"id": 2}, {"id": 2}, None]
    assert records[1].headers["changelog.old-key"] == '{"id":1.5}'


def test_every_table_has_its_own_legal_topic(pipeline, db):
    long = "é" * 30
    tables = [
        ("public", "order_items"),
        ("public", "Order-Items"),
        ("public", "a b"),
        ("public", "a--20b"),
        ("public", "a- b"),
        ("a.b", "c"),
        ("a", "b.c"),
        ("a_b", "c"),
        ("a", "b_c"),
        (long, long + "1"),
        (long, long + "2"),
    ]
    pipeline.capture()
    for schema, name in tables:
        db.sql(f'CREATE SCHEMA IF NOT EXISTS "{schema}"; CREATE TABLE "{schema}"."{name}" (n int)')
    for _ in range(2):  # The second run must find the names that the first one chose.
        for schema, name in tables:
            db.sql(f'INSERT INTO "{schema}"."{name}" VALUES (1)')
        records = pipeline.deliver()

    topics = {(r.value["source"]["schema"], r.value["source"]["table"]): r.topic for r in records}
    assert len(records) == 2 * len(tables)
    assert len({record.topic for record in records}) == len(topics) == len(tables)
    assert [topics[table].removeprefix(pipeline.prefix) for table in tables[:9]] == [
        ".public.order_items",
        ".public.Order-Items",
        ".public.a--20b",
        ".public.a--2D-20b",
        ".public.a--2D--20b",
        ".a--2Eb.c",
        ".a.b--2Ec",
        ".a_b.c",
        ".a.b--5Fc",
    ]


def test_a_key_keeps_to_one_partition(pipeline, db):
    pipeline.capture()
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE keyless (n int)")
    db.sql("INSERT INTO t SELECT generate_series(1, 50), 0; UPDATE t SET n = 1; DELETE FROM t")
    db.sql("INSERT INTO keyless SELECT generate_series(1, 50)")

    partitions = defaultdict(set)
    for record in pipeline.deliver("--partitions", "4"):
        partitions[record.raw_key].add(record.partition)

    assert partitions.pop(None) == {0}
    assert {len(used) for used in partitions.values()} == {1}
    assert set().union(*partitions.values()) == {0, 1, 2, 3}


def test_a_value_that_does_not_fit_keeps_its_text(pipeline, db):
    values = {
        "numeric(5, 2)": "NaN",
        "numeric": "-Infinity",
        "date": "infinity",
        "timestamp": "294276-12-31 23:59:59",
        "interval": "178000000 years",
        "int[]": "{{1,2},{3,4}}",
        "text[]": "[0:1]={a,b}",
        "date[]": "{2026-01-01,infinity}",
    }
    pipeline.capture()
    columns = ", ".join(f'"{kind}" {kind}' for kind in values)
    db.sql(f"CREATE TABLE t ({columns})")
    db.sql("INSERT INTO t VALUES %s", tuple(values.values()))

    [record] = pipeline.deliver()

    assert record.value["after"] == {kind: {"text": text} for kind, text in values.items()}
    assert json.loads(record.headers["changelog.rescued"]) == list(values)


def test_numbers_and_times_agree_with_the_server(pipeline, db):
    draw = random.Random(6)
    pipeline.capture()
    db.sql("CREATE TABLE t (n numeric, d date, t timestamp, i interval)")
    edges = [sign * 2**bits + step for bits in range(80) for sign in (1, -1) for step in (-1, 0)]
    for number in edges + [draw.randrange(-(10**200), 10**200) for _ in range(50)]:
        db.sql(
            "INSERT INTO t SELECT %s::numeric, day, day + %s * interval '1 microsecond',"
            " make_interval(0, %s, 0, %s, 0, 0, %s)"
            " FROM (SELECT date '1970-01-01' + %s AS day) AS chosen",
            f"{number}e-{draw.randrange(30)}",
            draw.randrange(86400 * 10**6),
            *(draw.randrange(-40, 40) for _ in range(2)),
            draw.randrange(-(10**12), 10**12) / 10**6,
            draw.randrange(-2440000, 2440000),
        )
    expected = db.sql(
        "SELECT replace(n::text, '.', ''), scale(n), d - date '1970-01-01',"
        " (extract(epoch FROM t) * 1000000)::int8, (extract(epoch FROM i) * 1000000)::int8"
        " + extract(month FROM i)::int8 * 37800000000 FROM t"  # The server's month has 30 days.
    )

    rows = [record.value["after"] for record in pipeline.deliver()]

    assert len(rows) == len(expected)
    for row, (digits, scale, *times) in zip(rows, expected, strict=True):
        unscaled = int(digits)
        size = (unscaled + (unscaled < 0)).bit_length() // 8 + 1
        assert base64.b64decode(row["n"]["value"]) == unscaled.to_bytes(size, "big", signed=True)
        assert [row["n"]["scale"], row["d"], row["t"], row["i"]] == [scale, *times]


def test_decimals_as_strings(pipeline, db):
    pipeline.capture()
    db.sql("CREATE TABLE t AS SELECT 1.5::numeric(4, 2) a, 'NaN'::numeric b, (-1234.5)::money c")

    [record] = pipeline.deliver("--decimals", "string")

    assert record.value["after"] == {"a": "1.50", "b": "NaN", "c": "-1234.50"}


def test_a_partitions_truncate_is_not_the_tables(pipeline, db):
    pipeline.capture()
    db.sql("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id)")
    db.sql("CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1)")
    db.sql("INSERT INTO t VALUES (1); TRUNCATE t1")

    truncate, described, insert = pipeline.deliver()

    assert (described.value["action"], described.value["table"]) == ("alter", "t")
    assert truncate.topic == f"{pipeline.prefix}.ddl"
    assert (truncate.value["op"], truncate.value["partition"]["table"]) == ("truncate", "t1")
    leaf = str(db.value("SELECT 't1'::regclass::oid"))
    assert insert.headers["changelog.partition"] == truncate.headers["changelog.partition"] == leaf


def test_a_quiet_table_is_described(pipeline, db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    pipeline.deliver()
    db.sql("ALTER TABLE t ADD n int DEFAULT 7")

    [told] = [record for record in pipeline.deliver() if record.topic.endswith(".ddl")]

    assert (told.value["action"], told.value["table"]) == ("alter", "t")
    columns = json.loads(told.headers["changelog.description"])["columns"]
    assert [(each["name"], each.get("fill")) for each in columns] == [("id", None), ("n", 7)]


def test_filters_are_remembered(pipeline, db):
    pipeline.capture()
    db.sql("CREATE TABLE t (id int PRIMARY KEY, secret text); CREATE TABLE other (n int)")
    pipeline.send("--tables", "t", "--exclude-columns", "t(secret)")
    db.sql("INSERT INTO t VALUES (1, 'hush'); INSERT INTO other VALUES (1)")

    assert [record.value["after"] for record in pipeline.deliver()] == [{"id": 1}]


def test_a_compacted_topic_needs_no_truncates(pipeline, db):
    pipeline.broker.create_topic(f"{pipeline.prefix}.public.t", **{"cleanup.policy": "compact"})
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    pipeline.capture()

    assert re.search(r"table public\.t.*\n.*--no-truncates", pipeline.send(status=1))
    [record] = pipeline.deliver("--no-truncates")
    assert (record.value["op"], record.value["source"]["snapshot"]) == ("r", "true")


def test_other_filters_are_refused_until_the_subscriber_has_them(pipeline, db):
    db.sql("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u (id int)")
    pipeline.deliver("--tables", "t")
    db.sql("INSERT INTO u VALUES (2)")
    pipeline.capture()
    assert 'its filter tables is "t", not "u"' in pipeline.send("--tables", "u", status=1)
    changelog("subscribers", pipeline.log, "filter", f"kafka-{pipeline.prefix}", "--tables", "u")
    assert pipeline.deliver("--tables", "u")[-1].value["after"] == {"id": 2}


def test_a_schema_says_so_where_a_value_is_not_of_its_type(pipeline, db):
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, day date, times timestamp[]);
        ALTER TABLE t ALTER times SET STORAGE EXTERNAL""")
    pipeline.capture()
    db.sql("INSERT INTO t VALUES (1, 0, 'infinity', array_fill(now()::timestamp, '{999}'))")
    db.sql("UPDATE t SET day = '1970-01-02'; DELETE FROM t")
    found = [r.value for r in pipeline.deliver("--schemas") if r.value and r.raw_key]
    images = zip(found, ("after", "after", "before"), strict=True)
    rows = [
        {
            field["field"]: (
                field["type"],
                field["optional"],
                each["payload"][image].get(field["field"]),
            )
            for field in each["schema"]["fields"][image == "after"]["fields"]
        }
        for each, image in images
    ]
    assert [row["day"] for row in rows[:2]] == [("string", True, "infinity"), ("int32", True, 1)]
    assert rows[1]["times"] == ("string", True, "__debezium_unavailable_value")
    assert [row["n"] for row in rows[1:]] == [("int32", False, 0), ("int32", True, None)]


@pytest.mark.parametrize("user, codec", [("someone", 3), ("$ConnectionString", 1)])
def test_event_hubs_gets_gzip_and_others_lz4(pipeline, db, user, codec):
    db.sql("CREATE TABLE t AS SELECT repeat('x', 1000) AS v FROM generate_series(1, 20)")
    pipeline.deliver("-X", f"sasl.username={user}", "--no-truncates", "--partitions", "1")
    [segment] = pipeline.broker.folder.rglob(f"{pipeline.prefix}.public.t-0/*.log")
    assert segment.read_bytes()[22] & 7 == codec  # In the attributes of the first batch.


def test_the_brokers_reason_for_refusing_a_topic_is_shown(pipeline, db):
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    pipeline.capture()
    assert "Excessively large number" in pipeline.send("--partitions", "100000", status=1)
