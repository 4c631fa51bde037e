"""The copy of the existing rows."""

import signal
from collections import Counter

import psycopg2
import pytest

from capture.harness import frozen, numbered_table, replay
from support.slot import lsn_number

ODD_VALUES = """
    CREATE TYPE mood AS ENUM ('low', 'high');
    CREATE TABLE t (id int PRIMARY KEY, gone int, n numeric, f float8, at timestamptz, m mood[],
                    span tstzrange, j jsonb, big text, raw bytea, packed text, cash money,
                    twice int GENERATED ALWAYS AS (id * 2) STORED);
    ALTER TABLE t DROP gone, ALTER big SET STORAGE EXTERNAL;
    INSERT INTO t SELECT i, 1.50, 0.1, '2026-03-01 10:00+02', '{low,NULL}',
                         '[2026-01-01,2026-02-01)',
                         (SELECT jsonb_agg(md5(k::text)) FROM generate_series(1, 500) AS k),
                         repeat('é', 9000), '\\x00ff', repeat('x', 90000), 3
    FROM generate_series(1, 3) AS i;
    INSERT INTO t (id) VALUES (4);
"""


def test_rows_equal_those_of_the_stream_whatever_the_settings(db, capture):
    slot = db.create_slot()
    db.sql(ODD_VALUES)
    streamed = [change["after"] for change in slot.changes()]
    db.sql(f"ALTER DATABASE {db.name} SET DateStyle = 'German'")
    db.sql(f"ALTER DATABASE {db.name} SET TimeZone = 'Asia/Tokyo'")
    db.sql(f"ALTER DATABASE {db.name} SET default_transaction_read_only = on")
    capture.once()
    assert [change["after"] for change in capture.changes()[1:]] == streamed
    assert len(streamed) == 4


def test_which_tables_are_copied(db, capture):
    db.sql("""
        CREATE TABLE empty (id int); CREATE TABLE parent (id int);
        CREATE TABLE child (more int) INHERITS (parent); INSERT INTO child VALUES (1, 2);
        ALTER TABLE parent ADD late int DEFAULT 7;
        CREATE TABLE "o'dd ""name\\" AS SELECT 1 AS id;
        CREATE UNLOGGED TABLE unlogged AS SELECT 1; CREATE TEMP TABLE passing AS SELECT 1;
        CREATE MATERIALIZED VIEW summary AS SELECT 1; CREATE VIEW seen AS SELECT 1;
    """)
    capture.once()
    assert replay(capture.changes()) == {
        "empty": {},
        "parent": {},
        "child": {frozen({"id": "1", "more": "2", "late": "7"}): 1},
        "o'dd \"name\\": {frozen({"id": "1"}): 1},
    }


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_names_in_other_encodings(create_database, new_capture, encoding):
    db = create_database(encoding)
    db.sql("""CREATE TABLE "café's\\" AS SELECT 'é' AS "é"; CREATE TABLE other ()""")
    capture = new_capture(db, "-o", 'tables="café\'s\\"')
    capture.once()
    db.sql("""INSERT INTO "café's\\" VALUES ('ü')""")
    capture.resnapshot('"café\'s\\"')
    assert [c["after"]["é"] for c in capture.changes() if "after" in c] == ["é", "ü", "é", "ü"]


def test_filters_apply(db, capture):
    for name in ("a", "b", "c"):
        numbered_table(db, name, 4)
    filtered = db.server.major >= 15
    db.sql(f"CREATE PUBLICATION p FOR TABLE a {'WHERE (id > 2)' if filtered else ''}, b")
    capture.once("-o", "publications=p", "-o", "exclude-tables=b", "-o", "exclude-columns=a(note)")
    ids = "34" if filtered else "1234"
    assert replay(capture.changes()) == {"a": Counter(frozen({"id": id}) for id in ids)}


PARTITIONED = """
    CREATE TABLE r (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
    CREATE TABLE r1 (note text, id int NOT NULL);
    ALTER TABLE r ATTACH PARTITION r1 FOR VALUES FROM (0) TO (2);
    CREATE TABLE mid PARTITION OF r DEFAULT PARTITION BY RANGE (id);
    CREATE TABLE r2 PARTITION OF mid DEFAULT;
    INSERT INTO r VALUES (1, 'one'), (2, 'two');
"""


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("partition-root=on", ["truncate r", "snapshot r r1", "snapshot r r2"]),
        ("partition-root=off", ["truncate r1", "snapshot r1", "truncate r2", "snapshot r2"]),
        ("exclude-tables=mid", ["truncate r", "snapshot r r1"]),
        ("tables=mid", ["truncate r r2", "snapshot r r2"]),
    ],
)
def test_partitions(db, capture, option, expected):
    db.sql(PARTITIONED)
    capture.once("-o", option)
    capture.resnapshot("r")
    lines = [
        f"{c['op']} {c['table']} {c.get('partition', {}).get('table', '')}".strip()
        for c in capture.changes()
    ]
    assert lines == expected * 2


def test_jobs_share_a_table_even_when_its_rows_come_in_pieces(db, capture):
    db.sql("""
        CREATE TABLE t (id int PRIMARY KEY, note text) WITH (fillfactor = 10);
        INSERT INTO t SELECT i, repeat(md5(i::text), CASE WHEN i % 9 = 0 THEN 200 ELSE 5 END)
        FROM generate_series(1, 6000) AS i
    """)
    numbered_table(db, "small", 10)
    capture.once("--jobs", "3", "-o", "max-frame-size=1kB")
    capture.assert_matches("t", "small")


def test_a_killed_snapshot_keeps_its_finished_tables(db, capture):
    for name in ("a", "b", "c"):
        numbered_table(db, name, 50)
    everywhere = "; ".join(f"UPDATE {name} SET note = note || '!' WHERE id < 9" for name in "abc")
    for _ in range(2):
        process = capture.paused_after(1)
        db.sql(everywhere)
        process.kill()
        assert capture.changes() == []
    assert "copied 50 rows of 1 table" in capture.once()
    db.sql(everywhere)
    capture.once()
    tables, positions = zip(*capture.reloads(), strict=True)
    assert tables == ("a", "b", "c")
    assert positions[0] != positions[1]
    capture.assert_matches("a", "b", "c")


@pytest.mark.parametrize("damage", ["removed", "cut", "changed"])
def test_a_spoiled_copy_is_made_again(db, capture, damage):
    numbered_table(db, "a", 50)
    numbered_table(db, "b", 50)
    capture.paused_after(1).kill()
    [copy] = capture.log.glob("capture/*.copy1")
    data = copy.read_bytes()
    if damage == "removed":
        copy.unlink()
    else:
        copy.write_bytes(data[:-4] if damage == "cut" else data[:-40] + bytes(4) + data[-36:])
        assert "was damaged" in capture.once(status=1)
    capture.once()
    capture.assert_matches("a", "b")


@pytest.mark.parametrize(
    "statement",
    [
        "TRUNCATE b; INSERT INTO b VALUES (1, 'again')",
        "ALTER TABLE b ALTER id TYPE bigint",
        "ALTER TABLE b ADD more int DEFAULT 5",
        "CLUSTER b USING b_pkey",
    ],
)
def test_a_table_that_changes_under_the_snapshot_gets_a_later_one(db, capture, statement):
    for name in ("a", "b", "c"):
        numbered_table(db, name, 50)
    process = capture.paused_after(1, "--once")
    db.sql(statement)
    changed_at = lsn_number(db.lsn())
    process.send(signal.SIGCONT)
    assert process.wait() == 0, process.said()
    positions = {table: lsn_number(lsn) for table, lsn in capture.reloads()}
    assert positions["a"] == positions["c"] < changed_at < positions["b"]
    capture.assert_matches("a", "b", "c")


def test_a_table_that_is_dropped_under_the_snapshot(db, capture):
    numbered_table(db, "a", 5)
    numbered_table(db, "b", 5)
    process = capture.paused_after(1, "--once")
    db.sql("DROP TABLE b")
    process.send(signal.SIGCONT)
    assert process.wait() == 0, process.said()
    capture.assert_matches("a")


def test_progress_shows_rows_and_time_left(db, capture):
    numbered_table(db, "a", 5000)
    numbered_table(db, "b", 5000)
    process = capture.paused_after(1)
    with db.connect().cursor() as other:
        other.execute("BEGIN; LOCK b")
        process.send(signal.SIGCONT)
        process.until_it_says("1 of 2 tables, 5000 rows, 50%, about ")
    process.stop()


def test_privileges_and_row_security(db, capture, role):
    numbered_table(db, "t", 3)
    db.sql(PARTITIONED)
    capture.flags += ["-U", role]

    def follow_hint(complaint):
        said = capture.once(status=1)
        assert complaint in said
        db.sql(said.rpartition(": ")[2])

    follow_hint("needs the extension")
    db.sql(f"GRANT SELECT (id) ON t TO {role}")
    follow_hint("permission denied for table public.t")
    follow_hint("permission denied for table public.r1")
    db.sql("ALTER TABLE r ENABLE ROW LEVEL SECURITY")
    follow_hint("row security")
    capture.once()
    capture.assert_matches("t", "r")


def test_a_grant_on_the_columns_sent_is_enough(db, capture, role):
    numbered_table(db, "t", 1)
    db.sql(f"CREATE SCHEMA tools; GRANT USAGE ON SCHEMA tools TO {role}")
    db.sql(f"CREATE EXTENSION pg_changelog SCHEMA tools; GRANT SELECT (id) ON t TO {role}")
    capture.once("-U", role, "-o", "exclude-columns=t(note)")
    assert capture.changes()[1]["after"] == {"id": "1"}


def test_the_function_leaves_the_session_as_it_was(db):
    db.sql("CREATE EXTENSION pg_changelog;" + ODD_VALUES)
    db.sql("BEGIN; SET TimeZone = 'Asia/Tokyo'; SET LOCAL DateStyle = 'German'")
    settings = "SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings"
    before = db.value(settings)
    db.sql("SELECT * FROM pg_changelog_snapshot_tables()")
    zones = db.sql(
        "SELECT current_setting('TimeZone' || left(f::text, 0)) "
        "FROM (SELECT pg_changelog_snapshot('t', true, 0, 9, 'max-frame-size', '1kB') AS f "
        "LIMIT 5) AS frames"
    )
    assert zones == [("Asia/Tokyo",)] * 5
    assert db.value(settings) == before
    db.sql("COMMIT")
    assert db.connection.notices == []


def test_ranges_of_blocks_cover_each_row_once(db):
    db.sql("CREATE EXTENSION pg_changelog")
    numbered_table(db, "t", 1000)
    count = "SELECT coalesce(sum(changes), 0) FROM pg_changelog_snapshot('t', false, %s, %s)"
    stored = "SELECT count(*) FROM t WHERE (ctid::text::point)[0] BETWEEN %s AND %s - 1"
    for first, end in [(0, 0), (0, 1), (1, 5), (5, 2**40), (2**32, 2**40)]:
        assert db.value(count, first, end) == db.value(stored, first, end)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("'pg_authid'", "no rows of"),
        ("'t_pkey'", "no rows of"),
        ("'t', true, 0, 1, 'tables', 'u'", "no rows of"),
        ("'t', true, -1", "first_block"),
        ("'t', true, 0, 1, 'tables'", "has no value"),
        ("'t', true, 0, 1, 'tables', NULL", "null"),
        ("12345678::oid", "no longer exists"),
    ],
)
def test_the_function_refuses(db, arguments, complaint):
    db.sql("CREATE EXTENSION pg_changelog; CREATE TABLE t (id int PRIMARY KEY)")
    with pytest.raises(psycopg2.Error, match=complaint):
        db.sql(f"SELECT * FROM pg_changelog_snapshot({arguments})")
