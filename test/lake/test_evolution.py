"""DDL, and what it does to histories and dimensions."""

from decimal import Decimal

import pytest
from pg_changelog.lake import config
from pg_changelog.lake.errors import Unreplayable
from pg_changelog.lake.history import open_history

from lake.harness import AUTO_CDC, HISTORY, unordered, values

ENABLE_DDL = "CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()"
PARTITIONED = """CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (10);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (10) TO (20);
    CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (20) TO (30);
    CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (30) TO (40);
    INSERT INTO p SELECT n, 'x' FROM generate_series(0, 39, 5) n"""


@pytest.fixture(autouse=True)
def with_dimension(lake):
    lake.configure(HISTORY + AUTO_CDC)


@pytest.mark.formats
def test_a_retyped_column_loses_nothing(db, lake):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, code text, price numeric(4,2))")
    db.sql("INSERT INTO t VALUES (1, '007', 2.75)")
    lake.sync()
    before = lake.capture()
    db.sql("ALTER TABLE t ALTER id TYPE bigint, ALTER code TYPE int USING code::int")
    db.sql("ALTER TABLE t ALTER price TYPE int; INSERT INTO t VALUES (5000000000, 8, 9)")
    lake.sync()

    lake.assert_current("t", "now/t")
    assert values(lake.view("t", before), "id", "code", "price") == [(1, "007", Decimal("2.75"))]
    inserts = [row for row in lake.history("t") if row["_change_type"] == "INSERT"]
    assert values(inserts, "id", "code", "code__2", "price", "price__2") == [
        (1, "007", None, Decimal("2.75"), None),
        (1, None, 7, Decimal("2.75"), None),
        (1, None, 7, None, 3),
        (5000000000, None, 8, None, 9),
    ]


@pytest.mark.parametrize(
    "ddl",
    [
        "ALTER TABLE t ADD n int DEFAULT 7, ADD nothing date, ADD at timestamp DEFAULT '2020-1-1'",
        "ALTER TABLE t DROP a; ALTER TABLE t ADD \"A\" text DEFAULT 'new'",
        "ALTER TABLE t ALTER d TYPE numeric(9,2), ALTER b TYPE text",
    ],
)
def test_ddl_without_a_rewrite(db, lake, ddl):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a text, b varchar(5), d numeric(2,2))")
    db.sql("INSERT INTO t VALUES (1, 'a', 'b', 0.5), (2, 'c', 'd', NULL)")
    lake.sync()
    before, old = lake.capture(), lake.source("t")
    db.sql(f"{ddl}; UPDATE t SET id = 3 WHERE id = 2")
    lake.sync()
    lake.assert_current("t", "now/t")
    assert unordered(lake.view("t", before)) == unordered(old)


def test_a_decimal_that_loses_its_precision_becomes_its_text(db, lake):
    db.sql("CREATE TABLE t (d numeric(2,2) PRIMARY KEY); INSERT INTO t VALUES (.5), (.1), ('NaN')")
    lake.sync()
    db.sql("ALTER TABLE t ALTER d TYPE numeric; DELETE FROM t WHERE d = .1")
    lake.sync()
    assert unordered(values(lake.view("t"), "d", "_rescued")) == [("0.50", None), ("NaN", None)]


def test_a_forgotten_default_is_unknown_and_not_null(db, lake):
    lake.repair = "off"
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    lake.sync()
    db.psql("VACUUM FULL t; INSERT INTO t VALUES (2)")
    lake.sync()
    db.sql("ALTER TABLE t ADD plain int; INSERT INTO t VALUES (3)")
    db.psql("ALTER TABLE t ADD n int DEFAULT 7; VACUUM FULL t; UPDATE t SET plain = 0 WHERE id = 3")
    lake.sync()
    for rows in (lake.view("t"), lake.read("now/t")):
        assert unordered(values(rows, "id", "n", "_unknown_columns")) == [
            (1, None, ["n"]),
            (2, None, ["n"]),
            (3, 7, None),
        ]


@pytest.mark.parametrize("ddl_changes", [False, True])
@pytest.mark.formats
def test_histories_follow_names_through_a_swap(db, lake, ddl_changes):
    db.sql("CREATE TABLE a (id int PRIMARY KEY, v text); INSERT INTO a VALUES (1, 'old'), (2, '')")
    db.sql("CREATE TABLE b (id int PRIMARY KEY, v int, w int); INSERT INTO b VALUES (1, 2, 3)")
    if ddl_changes:
        db.sql(ENABLE_DDL)
    lake.sync()
    before, old = lake.capture(), lake.source("a")
    db.sql(
        """INSERT INTO a VALUES (3, 'just before'); INSERT INTO b VALUES (7, 8, 9);
        ALTER TABLE a RENAME TO tmp; ALTER TABLE b RENAME TO a; ALTER TABLE tmp RENAME TO b"""
        + ("" if ddl_changes else "; UPDATE a SET w = 0 WHERE id = 1; DELETE FROM b WHERE id = 2")
    )
    assert lake.sync() == ""
    lake.assert_current("a", "now/a")
    lake.assert_current("b", "now/b")
    assert unordered(lake.view("a", before)) == unordered(old)
    assert not (lake.folder / "lake/main/cdc/tmp_changes").exists()


def test_a_renamed_table_takes_its_rows_along_and_a_new_one_starts_empty(db, lake):
    db.sql("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1), (2)")
    lake.sync()
    db.sql("ALTER TABLE a RENAME TO b; ALTER TABLE b ADD n int DEFAULT 1; INSERT INTO b VALUES (3)")
    lake.sync()
    lake.assert_current("b", "now/b")
    assert lake.view("a") == lake.read("now/a") == []

    db.sql("CREATE SCHEMA s; ALTER TABLE b SET SCHEMA s; INSERT INTO s.b VALUES (4)")
    lake.sync()
    lake.assert_current("s.b", "now/b")
    db.sql("DROP TABLE s.b; CREATE TABLE s.b (id text); INSERT INTO s.b VALUES ('new')")
    lake.sync()
    lake.assert_current("s.b", "now/b")


def test_a_table_renamed_from_an_unrecorded_name_has_no_view_until_a_reload(db, lake):
    lake.configure(f'{HISTORY}tables = ["a"]')
    db.sql("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT 2 AS id")
    lake.sync()
    db.sql("DROP TABLE a; ALTER TABLE b RENAME TO a; INSERT INTO a VALUES (3)")
    assert "renamed from public.b" in lake.sync()
    with pytest.raises(Unreplayable):
        lake.view("a")
    lake.resnapshot("public.a")
    lake.sync()
    lake.assert_current("a")

    db.sql("ALTER TABLE a RENAME TO c; INSERT INTO c VALUES (4)")
    lake.sync()
    assert lake.view("a") == []


def test_partitions_are_truncated_dropped_and_detached(db, lake):
    lake.repair = "off"
    db.sql(f"{PARTITIONED}; {ENABLE_DDL}")
    lake.sync()
    for step in (
        "ALTER TABLE p ADD n int; UPDATE p SET id = 11 WHERE id = 0",
        "TRUNCATE p0; INSERT INTO p VALUES (1)",
        "INSERT INTO p VALUES (12); DROP TABLE p1; INSERT INTO p VALUES (2)",
        "ALTER TABLE p DETACH PARTITION p2",
    ):
        db.sql(step)
        lake.sync()
        lake.assert_current("p", "now/p")

    db.sql("INSERT INTO p2 VALUES (21)")
    assert "lacks rows of public.p2" in lake.sync(status=1)
    lake.resnapshot("public.p2")
    lake.sync()
    lake.assert_current("p2", "now/p2")
    db.sql("DROP TABLE p")
    lake.sync()
    assert lake.view("p") == lake.read("now/p") == []


def test_a_leaf_that_was_emptied_is_detached_and_attached_without_a_gap(db, lake):
    db.sql(f"{PARTITIONED}; {ENABLE_DDL}")
    lake.sync()
    db.sql("TRUNCATE p0")
    lake.sync()
    db.sql("ALTER TABLE p DETACH PARTITION p0; INSERT INTO p0 VALUES (1); TRUNCATE p0")
    db.sql("ALTER TABLE p ATTACH PARTITION p0 FOR VALUES FROM (0) TO (10)")
    db.sql("INSERT INTO p VALUES (2)")
    assert lake.sync() == ""
    lake.assert_current("p", "now/p")


def test_rows_leave_with_their_leaf_without_ddl_changes(db, lake):
    lake.repair = "off"
    db.sql(PARTITIONED)
    lake.sync()
    db.sql("ALTER TABLE p DETACH PARTITION p0; INSERT INTO p0 VALUES (1)")
    assert "lacks rows of public.p0" in lake.sync(status=1)
    lake.assert_current("p", "now/p")
    lake.resnapshot("public.p0")
    lake.sync()

    db.sql("ALTER TABLE p ATTACH PARTITION p0 FOR VALUES FROM (0) TO (10)")
    lake.resnapshot("public.p")
    assert lake.sync() == ""
    lake.assert_current("p", "now/p")
    assert lake.view("p0") == lake.read("now/p0") == []


def test_a_leaf_that_is_reported_as_a_table_keeps_its_rows(db, lake):
    db.sql(f"{PARTITIONED}; {ENABLE_DDL}")
    for step in (
        "SELECT",
        "ALTER TABLE p DETACH PARTITION p0; INSERT INTO p0 VALUES (1)",
        "ALTER TABLE p ATTACH PARTITION p0 FOR VALUES FROM (0) TO (10); INSERT INTO p VALUES (2)",
    ):
        db.sql(step)
        lake.capture("-o", "partition-root=off")
        lake.run("sync", "--once")
        lake.assert_current("p0", "now/p0")


def test_partitions_may_have_different_keys(db, lake):
    db.sql(PARTITIONED.replace(" PRIMARY KEY", " NOT NULL"))
    db.sql("ALTER TABLE p0 ADD PRIMARY KEY (id); ALTER TABLE p1 REPLICA IDENTITY FULL")
    lake.sync()
    for n in range(3):
        db.sql(f"UPDATE p SET v = '{n}' WHERE id = 0; INSERT INTO p VALUES (10, '{n}')")
    db.sql("DELETE FROM p WHERE id = 5; DELETE FROM p WHERE id = 10 AND v = '0'")
    lake.sync()
    lake.assert_current("p", "now/p")


def test_partitions_with_different_keys_share_one_shape(db, lake):
    lake.configure(f"{HISTORY}{AUTO_CDC}scd_type = 2")
    db.sql("""CREATE TABLE t (id int, r int, v int) PARTITION BY LIST (r);
        CREATE TABLE t0 PARTITION OF t (PRIMARY KEY (id)) FOR VALUES IN (0);
        CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); ALTER TABLE t1 REPLICA IDENTITY FULL""")
    lake.capture()
    for n in range(10):
        db.sql("INSERT INTO t VALUES (%s, 0, 0), (1, 1, 0); UPDATE t SET v = v + 1", n)
    lake.sync()
    assert len(open_history(config.load(lake.config), "t").shapes) == 1
    db.sql("DELETE FROM t WHERE v = 5; UPDATE t SET v = -v; ALTER TABLE t1 ADD PRIMARY KEY (v)")
    db.sql("ALTER TABLE t1 REPLICA IDENTITY DEFAULT; UPDATE t SET id = id + 100 WHERE v < -7")
    lake.sync()
    lake.assert_current("t", "now/t")
