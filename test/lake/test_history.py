"""What a history table holds."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pg_changelog import HISTORY_COLUMNS
from pg_changelog.lake.errors import Unreplayable

from lake.harness import AUTO_CDC, HISTORY, unordered, values
from support.programs import read_changes
from support.slot import lsn_number

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"


@pytest.mark.formats
def test_each_kind_of_change_and_its_columns(db, lake):
    db.sql("CREATE EXTENSION pg_changelog")
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); ALTER TABLE t REPLICA IDENTITY FULL")
    db.sql("INSERT INTO t VALUES (1, 'a')")
    lake.capture()
    db.sql("""SELECT pg_changelog_set_context('{"ticket": "T-7"}'); UPDATE t SET v = 'b'""")
    db.sql("INSERT INTO t VALUES (2, NULL); DELETE FROM t WHERE id = 1")
    db.sql("TRUNCATE t")
    assert lake.sync() == ""

    rows = lake.history("t")
    assert list(rows[0]) == ["id", "v", *HISTORY_COLUMNS]
    assert values(rows, "_change_type", "id", "v", "_changed_columns", "_truncate_reason") == [
        ("TRUNCATE", None, None, None, "snapshot"),
        ("INSERT", 1, "a", None, None),
        ("UPDATE_BEFORE", 1, "a", ["v"], None),
        ("UPDATE_AFTER", 1, "b", ["v"], None),
        ("INSERT", 2, None, None, None),
        ("DELETE", 1, "b", None, None),
        ("TRUNCATE", None, None, None, None),
    ]
    assert "T-7" in rows[3]["_context"]
    last = read_changes(lake.log)[-1]
    assert values(rows, "_commit_version", "_sequence", "_xid", "_commit_timestamp")[-1] == (
        lsn_number(last["lsn"]),
        last["seq"],
        last["xid"],
        datetime.fromisoformat(last["time"]),
    )

    version = lake.version("cdc/t_changes")
    lake.sync()
    assert lake.version("cdc/t_changes") == version


@pytest.mark.parametrize("before_image", ["true", "false"])
def test_large_values_are_carried_across_keys_and_batches(db, lake, before_image):
    lake.configure(f"{HISTORY}capture_before_image = {before_image}{AUTO_CDC}")
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int, doc text)")
    db.sql(f"INSERT INTO t SELECT id, 0, id || {LARGE} FROM generate_series(1, 2) id")
    lake.sync()
    db.sql("UPDATE t SET n = 1")
    for _ in range(5):
        db.sql("UPDATE t SET id = 3 WHERE id = 1; UPDATE t SET id = id - 1 WHERE id = 2")
        db.sql("UPDATE t SET id = 2, n = n + 1 WHERE id = 3")
    lake.sync()

    lake.assert_current("t", "now/t")
    kinds = [row["_change_type"] for row in lake.history("t")]
    assert kinds.count("UPDATE_BEFORE") == (17 if before_image == "true" else 15)
    assert values(lake.history("t")[-1:], "doc", "_unknown_columns") == [(None, ["doc"])]


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_changes_without_an_identity_give_no_view_until_a_reload(db, lake, key):
    lake.repair = "off"
    lake.configure(f"{HISTORY}capture_before_image = false{AUTO_CDC}scd_type = 2")
    db.sql(f"CREATE TABLE t (id int {key}); ALTER TABLE t REPLICA IDENTITY NOTHING")
    db.sql("CREATE TABLE fine (id int); INSERT INTO t VALUES (1), (2)")
    lake.sync()
    db.sql("UPDATE t SET id = 3 WHERE id = 1; INSERT INTO fine VALUES (1)")
    assert "REPLICA IDENTITY FULL" in lake.sync(status=1)
    lake.assert_current("fine", "now/fine")
    with pytest.raises(Unreplayable):
        lake.view("t")

    lake.repair = "auto"
    assert "may lack versions from before a reload" in lake.sync()
    lake.assert_current("t", "now/t")


@pytest.mark.formats
def test_extreme_values_survive_writes_and_filters(db, lake):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql(
        """CREATE TABLE t (d date PRIMARY KEY, n numeric(38,9), at timestamptz, f float8,
        b bytea, list int[], span interval, day time, local timestamp, huge numeric(50,2))"""
    )
    big = Decimal("12345678901234567890123456789.123456789")
    db.sql(
        r"""INSERT INTO t VALUES
        ('infinity', 'NaN', '20000-01-01Z', '-Infinity', '\x00ff', '{{1}}', NULL, NULL, NULL, 1),
        ('5874897-12-31', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        ('9999-12-31', %s, '0001-01-01Z', 0.1, '', '{1,NULL}', '1 mon', '24:00', '2020-1-1', 2)""",
        big,
    )
    lake.sync()
    db.sql("UPDATE t SET huge = 3 WHERE huge IS NOT NULL; DELETE FROM t WHERE huge IS NULL")
    lake.sync()

    for rows in (lake.view("t"), lake.read("now/t")):
        odd, plain = sorted(rows, key=lambda row: row["d"] is not None)
        rescued = json.loads(odd["_rescued"])
        assert (rescued["d"], rescued["n"], rescued["list"]) == ("infinity", "NaN", "{{1}}")
        assert rescued["at"] == "20000-01-01 00:00:00+00"
        assert values([odd], "n", "f", "b", "huge") == [(None, float("-inf"), b"\0\xff", "3.00")]
        assert values([plain], "d", "n", "at", "list", "span", "day", "_rescued") == [
            (date.max, big, datetime(1, 1, 1, tzinfo=UTC), [1, None], "1 mon", "24:00:00", None)
        ]
    for target, count in (("now/t", 1), ("cdc/t_changes", 2)):
        if lake.format == "iceberg":
            filtered = lake.table(target).scan(f"n = '{big}'").to_arrow()
        else:
            predicate = f"n = arrow_cast('{big}', 'Decimal128(38, 9)')"
            filtered = pa.table(lake.delta(target).scan(predicate=predicate))
        assert filtered.num_rows == count


def test_names_stay_names(db, lake):
    lake.configure(HISTORY + AUTO_CDC)
    columns = (
        '''"Id" int PRIMARY KEY, "a.b" text, "`'""" text, c0 int, v1 int, "é /~" date, part int'''
    )
    tables = ['"../../up"', '"a%2Fb"', '"Orders"', "orders", "_delta_log"]
    for table in tables:
        db.sql(f"CREATE TABLE {table} ({columns})")
        db.sql(f"INSERT INTO {table} VALUES (1, 'x', 'y', 2, 3, '2020-01-01', 4)")
    lake.sync()
    for table in tables:
        db.sql(f"""UPDATE {table} SET "a.b" = 'z', c0 = 5""")
    lake.sync()

    folders = ["~2E~2E~2F~2E~2E~2Fup", "a~252Fb", "Orders", "orders", "~5Fdelta_log"]
    for table, folder in zip(tables, folders, strict=True):
        lake.assert_current(table, f"now/{folder}")
    own = "metadata" if lake.format == "iceberg" else "_delta_log"
    logs = {path.relative_to(lake.storage) for path in lake.folder.rglob(own)}
    assert len(logs) == 10 and all(len(path.parts) == 4 for path in logs)


def test_a_table_whose_target_is_taken_gets_a_spare_one_for_good(db, lake):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("CREATE TABLE t AS SELECT 1 AS x")
    lake.sync()
    db.sql("CREATE SCHEMA a; CREATE TABLE a.t AS SELECT 2 AS y")
    said = lake.sync()
    assert "public.t" in said and "a.t" in said and "target_table" in said
    db.sql("CREATE SCHEMA b; CREATE TABLE b.t AS SELECT 3 AS z")
    lake.sync()
    db.sql("INSERT INTO t VALUES (4); INSERT INTO a.t VALUES (5); INSERT INTO b.t VALUES (6)")
    assert lake.sync() == ""
    for table, target in {"public.t": "t", "a.t": "t__2", "b.t": "t__3"}.items():
        lake.assert_current(table, f"now/{target}")

    lake.configure(f'{HISTORY}{AUTO_CDC}target_table = "{{source_schema}}_{{source_table}}"')
    lake.sync()
    lake.assert_current("b.t", "now/b_t")


@pytest.mark.parametrize("column", ["_xid", "_Change_Type", "ID", "_row_id"])
def test_a_clashing_column_gets_another_name(db, lake, column):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql(f'CREATE TABLE t AS SELECT 1 AS id, 2 AS "{column}"')
    assert f'rename_columns = {{ {column} = "NEW_NAME" }} to [table.public.t]' in lake.sync()
    assert values(lake.read("now/t"), "id", f"{column}__2") == [(1, 2)]
    lake.configure(f'{HISTORY}[table.public.t]\nrename_columns = {{ "{column}" = "theirs" }}')
    db.sql("INSERT INTO t VALUES (3, 4)")
    assert lake.sync() == ""
    assert unordered(values(lake.view("t"), "id", "theirs")) == [(1, 2), (3, 4)]


def test_tables_are_chosen_and_a_later_choice_catches_up(db, lake):
    lake.configure(f'{HISTORY}tables = ["public.*"]\nexclude_tables = ["b"]')
    db.sql("CREATE SCHEMA s; CREATE TABLE a (n int); CREATE TABLE b (n int)")
    db.sql("CREATE TABLE s.c (n int)")
    insert = "INSERT INTO a VALUES (1); INSERT INTO b VALUES (2); INSERT INTO s.c VALUES (3)"
    db.sql(insert)
    lake.sync()
    assert [path.name for path in (lake.folder / "lake/main/cdc").iterdir()] == ["a_changes"]

    lake.configure(f"{HISTORY}[table.public.a.change_history]\nenabled = false")
    db.sql(insert)
    lake.sync()
    assert len(lake.history("a")) == 2
    lake.configure(HISTORY)
    lake.sync()
    for table in ("a", "b", "s.c"):
        lake.assert_current(table)


def test_a_log_of_another_database_is_refused(db, lake, create_database):
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.sync()
    before = unordered(lake.history("t"))
    lake.log.rename(lake.folder / "old")
    lake.db = create_database()
    lake.db.sql("CREATE TABLE t AS SELECT 2 AS id")
    assert f'holds changes of database "{db.name}"' in lake.sync(status=1)
    lake.configure(f'subscriber = "other"{HISTORY}')
    assert "t_changes holds changes of" in lake.sync(status=1)
    assert unordered(lake.history("t")) == before
