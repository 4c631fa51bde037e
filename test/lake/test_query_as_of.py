"""`changelog-lake as-of`, with the source as the judge."""

import io
import json
import random
import re
import time
from datetime import UTC, datetime, timedelta

import duckdb
import pyarrow.parquet as pq
import pytest
from pg_changelog import format_lsn, parse_lsn
from pg_changelog.lake.query.point import parse_point

from lake.harness import HISTORY
from python.test_types import MAPPING
from support.programs import ROOT

LARGE = "(SELECT string_agg(md5(n || '/{}'), '') FROM generate_series(1, 100) n)"


def as_of(lake, table, at):
    printed = lake.run("as-of", table, "--at", at, "--format", "jsonl").stdout
    return [json.loads(line) for line in printed.splitlines()]


def source_rows(db, table):
    return [row for (row,) in db.sql(f"SELECT to_json(t) FROM {table} t ORDER BY id")]


def manual_query(index):
    manual = (ROOT / "docs" / "lake-queries.md").read_text()
    return re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)[index]


@pytest.mark.parametrize(("identity", "before_image"), [("DEFAULT", "false"), ("FULL", "true")])
def test_the_command_and_the_manuals_query_give_each_past_state(db, lake, identity, before_image):
    lake.configure(f"{HISTORY}capture_before_image = {before_image}\n")
    db.sql(f"""CREATE TABLE orders (id int PRIMARY KEY, status text, note text)
            PARTITION BY RANGE (id);
        ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
        CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (1000);
        CREATE TABLE high PARTITION OF orders DEFAULT;
        ALTER TABLE low REPLICA IDENTITY {identity};
        ALTER TABLE high REPLICA IDENTITY {identity}""")
    lake.capture()
    generator = random.Random(11)
    states = []
    for step in range(1, 61):
        where = f"WHERE id = (SELECT min(id) FROM orders WHERE id >= {generator.randrange(1100)})"
        fresh = step + generator.choice([0, 1000])
        choices = [
            f"INSERT INTO orders VALUES ({fresh}, 'new', {LARGE.format(step)})",
            f"UPDATE orders SET status = 's{step}' WHERE id % 2 = {step % 2}",
            f"UPDATE orders SET id = id / 1000 * 1000 + {step} {where}",
            f"UPDATE orders SET id = {fresh} {where}",
            f"DELETE FROM orders {where}",
        ]
        db.sql("TRUNCATE low" if step == 35 else generator.choices(choices, [4, 3, 3, 1, 1])[0])
        if step % 12 == 0:
            states.append((db.lsn(), db.value("SELECT now()"), source_rows(db, "orders")))
    lake.sync()

    connection = duckdb.connect()
    connection.register("orders_changes", lake.arrow("cdc/orders_changes"))
    for number, (lsn, moment, expected) in enumerate(states):
        assert as_of(lake, "orders", moment.isoformat() if number % 2 else lsn) == expected
        found = connection.sql(manual_query(0), params={"lsn": parse_lsn(lsn)}).to_arrow_table()
        assert found.to_pylist() == expected != []
    if identity == "FULL":
        changed = next(row for row in states[-1][2] if row["status"] != "new")
        trail = connection.sql(manual_query(1), params={"id": changed["id"]}).to_arrow_table()
        assert trail["new"].to_pylist()[-1] == changed["status"]


def test_columns_are_those_of_the_time(db, lake):
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a text, gone int); INSERT INTO t VALUES (1, '007', 1)"
    )
    lake.capture()
    states = []
    for number, ddl in enumerate(
        [
            "ADD added int DEFAULT 5",
            "RENAME a TO b",
            "DROP gone",
            "ALTER b TYPE int USING b::int",
        ]
    ):
        db.sql(f"ALTER TABLE t {ddl}; INSERT INTO t (id) VALUES ({number + 2})")
        states.append((db.lsn(), source_rows(db, "t")))
    lake.sync()
    for lsn, expected in states:
        assert as_of(lake, "public.t", lsn) == expected


def test_every_type_reads_back_from_csv_and_passes_verify(db, lake, tmp_path):
    columns = ", ".join(f"c{n} {entry[0]}" for n, entry in enumerate(MAPPING))
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns}); CREATE TABLE twin (LIKE t)")
    for id in range(9):
        row = [[*fit, *unfit, None][id % (len(fit + unfit) + 1)] for _, _, fit, unfit in MAPPING]
        db.sql(f"INSERT INTO t VALUES (%s{', %s' * len(row)})", id, *row)
    lake.sync()
    assert "9 rows, equal" in lake.run("verify", "t", "-d", db.dsn).stdout

    printed = lake.run("as-of", "t", "--at", "latest", "--format", "csv", "--raw").stdout
    db.connection.cursor().copy_expert("COPY twin FROM STDIN CSV HEADER", io.StringIO(printed))
    texts = "SELECT t::text FROM {} t ORDER BY id".format
    assert db.sql(texts("twin")) == db.sql(texts("t"))

    rows = as_of(lake, "t", "latest")
    by_type = {entry[0]: [row[f"c{n}"] for row in rows] for n, entry in enumerate(MAPPING)}
    assert by_type["numeric(12,2)"][:4] == [-9999999999.99, 0, "NaN", None]
    assert by_type["numeric"][:3] == [1.5, "NaN", int("1" * 200)]
    assert by_type["bytea"][:2] == [{"base64": ""}, {"base64": "AP8="}]
    assert by_type["timestamptz"][:2] == ["0001-01-01T00:00:00.000000Z", "infinity"]
    assert by_type["text[]"][:3] == [[None, "NULL", "", 'a,"b\\', "c"], "{{a},{b}}", None]

    file = tmp_path / "t.parquet"
    lake.run("as-of", "t", "--at", "latest", "--format", "parquet", "-o", file)
    table = pq.read_table(file)
    assert table.column_names == [*rows[0], "_rescued"]
    assert json.loads(table["_rescued"][2].as_py())["c6"] == "NaN"
    assert table["c3"].to_pylist() == by_type["bigint"]


def test_text_stays_text_and_unknown_is_not_null(db, lake):
    lake.repair = "off"
    db.sql(r"""CREATE TABLE t (id int PRIMARY KEY, "=v'" text);
        INSERT INTO t VALUES (1, '=1+1'), (2, E'a\nb\x1b[2J'), (3, 'NULL'), (4, ''), (-5, NULL)""")
    before = lake.capture()
    db.psql("ALTER TABLE t ADD n int DEFAULT 1; VACUUM FULL t; INSERT INTO t VALUES (6, 'x', NULL)")
    lake.sync()
    lsn = f"0/{before:X}"
    assert lake.run("as-of", "t", "--at", lsn).stdout.splitlines() == [
        "id  =v'",
        "--  -------------",
        "-5  NULL",
        "1   =1+1",
        r"2   a\nb\u001b[2J",
        "3   'NULL'",
        "4   ''",
    ]
    assert (
        lake.run("as-of", "t", "--at", lsn, "--format", "csv").stdout
        == """id,'=v'\n-5,\n1,'=1+1\n2,"a\nb\x1b[2J"\n3,NULL\n4,""\n"""
    )
    done = lake.run("as-of", "t", "--at", "latest", "--format", "csv")
    assert "5 rows have values that the history does not give" in done.stderr
    assert done.stdout.startswith("id,'=v',n,_unknown_columns\n-5,,,n\n")
    assert done.stdout.endswith("6,x,,\n")
    rows = as_of(lake, "t", "latest")
    assert (rows[0], rows[-1]) == ({"id": -5, "=v'": None}, {"id": 6, "=v'": "x", "n": None})


def test_a_point_outside_the_history_is_refused_with_its_range(db, lake, tmp_path):
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    start = f"0/{lake.capture():X}"
    lake.sync()
    assert as_of(lake, "t", start) == []
    for at, side in [
        ("0/1", "before"),
        ("2001-01-01", "before"),
        ("FF/0", "after"),
        ("2999-01-01", "after"),
    ]:
        done = lake.run("as-of", "t", "--at", at, "-o", tmp_path / "out", status=1)
        assert f"is {side} the history of public.t, which runs from {start} (20" in done.stderr
    assert not (tmp_path / "out").exists()
    assert "ambiguous" in lake.run("as-of", "t", "--at", "03/04/2026", status=2).stderr
    assert "no history of" in lake.run("as-of", "nope", "--at", "now", status=1).stderr
    unwritable = tmp_path / "missing" / "out"
    done = lake.run("as-of", "t", "--at", "now", "-o", unwritable, status=1)
    assert f"cannot write {unwritable}" in done.stderr


def test_a_position_inside_a_transaction(db, lake):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
    first = format_lsn(lake.capture())
    db.sql("INSERT INTO t VALUES (3, 0); UPDATE t SET n = 1 WHERE id = 1; DELETE FROM t")
    lsn = format_lsn(lake.capture())
    lake.sync()

    def rows(at):
        return [(row["id"], row["n"]) for row in as_of(lake, "t", at)]

    assert rows(f"{first}:0") == [(1, 0), (2, 0)]
    assert rows(f"{lsn}:0") == [(1, 0), (2, 0), (3, 0)]
    assert rows(f"{lsn}:1") == [(1, 1), (2, 0), (3, 0)]
    assert rows(f"{lsn}:99") == rows(lsn) == []


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def test_spellings_of_a_point(in_berlin):
    ten = datetime(2026, 3, 1, 10, tzinfo=UTC)
    for text, expected in {
        "\ufeff0/1a2B\r\n": 0x1A2B,
        "0/10": 16,
        "12/00000025": 0x1200000025,
        "2026-03-01T10:00:00Z": ten,
        "2026-03-01 10:00 UTC": ten,
        "2026/3/1 15:30 +0530": ten,
        "2026-03-01 05:00:00-05": ten,
        "2026-03-01 11:00": ten,
        "2026-03-01t10:00:00.1234567z": ten.replace(microsecond=123456),
        "2026-03-01": ten - timedelta(hours=11),
        "Latest": None,
    }.items():
        assert parse_point(text) == expected, text
    for text, seconds in {"15 minutes ago": 900, "1h30m": 5400, "-2 weeks": 14 * 86400}.items():
        earliest, found, latest = datetime.now(UTC), parse_point(text), datetime.now(UTC)
        assert earliest <= found + timedelta(seconds=seconds) <= latest
    assert f"{parse_point('yesterday 9:30').astimezone():%H:%M}" == "09:30"
    for text, cause in {
        "03/04/2026": "ambiguous",
        "12/25": "date or an LSN",
        "1700000000": "bare number",
        "1 month ago": "vary in length",
        "5M": "vary in length",
        "2026-03-01 10:00 CST": "only zone",
        "10:00 pm": "24-hour",
        "2026-02-30": "no such date",
        "2026-03-29 02:30": "skip or repeat",
        "2026-10-25 02:30": "skip or repeat",
        "99999999999 days": "outside the years",
        "0/XYZ": "not an LSN",
        "": "write an LSN",
    }.items():
        with pytest.raises(ValueError, match=cause):
            parse_point(text)
