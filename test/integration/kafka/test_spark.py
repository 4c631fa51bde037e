"""The job's rules, in one Spark session that these tests share."""

import random
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from integration.kafka.spark_support import (
    assert_silver_equals_source,
    bronze_positions,
    delta_rows,
    silver_rows,
)
from integration.kinesis.harness import Feed, moto
from support.programs import read_changes, run

LARGE = "(SELECT string_agg(md5(i || '{}'), '') FROM generate_series(1, 200) i)"


def test_partitions_in_any_order_and_repeated(pipeline, db, apply, target):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int, large text)")
    db.sql("INSERT INTO t SELECT generate_series(101, 120), 0, 'before the truncate'")
    pipeline.capture()
    db.sql("TRUNCATE t")
    for i in range(12):
        db.sql(f"INSERT INTO t VALUES ({i}, 0, {LARGE.format(i)})")
    db.sql("UPDATE t SET n = 1; DELETE FROM t WHERE id = 3; UPDATE t SET large = NULL WHERE id = 4")
    db.sql("UPDATE t SET id = id + 20 WHERE id > 5; UPDATE t SET id = id + 20 WHERE id > 28")
    db.sql("INSERT INTO t VALUES (6, 6, 'takes a key that moved'); UPDATE t SET n = n + 1")
    records = pipeline.deliver("--partitions", "2")
    assert any("large" in record.headers.get("changelog.unavailable", "") for record in records)

    apply("partition = 1")
    assert any(row["_unknown_columns"] == ["large"] for row in silver_rows(target, "t"))
    apply("partition = 0 OR offset < 15")

    assert_silver_equals_source(target, db, "t")
    positions = bronze_positions(target)
    assert len(positions) == len(set(positions)) == sum(bool(r.raw_value) for r in records)


def test_schema_changes_and_partitions(pipeline, db, apply, target):
    db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, old int, gone int, price numeric(5, 2), large text)"
        " PARTITION BY RANGE (id)"
    )
    for i in range(3):
        db.sql(f"CREATE TABLE t{i} PARTITION OF t FOR VALUES FROM ({i}0) TO ({i + 1}0)")
    db.sql(f"INSERT INTO t SELECT i, i, i, i, {LARGE.format(0)} FROM generate_series(0, 29, 3) i")
    pipeline.deliver()
    apply()
    done = len(pipeline.read()) + 1  # The commit has an offset too.

    db.sql('ALTER TABLE t RENAME old TO "new. name"')
    db.sql("ALTER TABLE t DROP gone, ADD added int DEFAULT 5, ALTER price TYPE numeric(9, 2)")
    db.sql("ALTER TABLE t ADD seen timestamp DEFAULT '2026-03-01 10:00'")
    db.sql("UPDATE t SET price = -1234567.89 WHERE id = 3; UPDATE t SET price = 0 WHERE id > 9")
    db.sql("TRUNCATE t1; INSERT INTO t (id) VALUES (11); DROP TABLE t2")
    pipeline.deliver()
    apply(f"topic LIKE '%.ddl' OR offset >= {done}")

    assert_silver_equals_source(target, db, "t")


def test_a_table_without_a_key(pipeline, db, apply, target, capsys):
    db.sql("CREATE TABLE t (a int, b text); ALTER TABLE t REPLICA IDENTITY FULL")
    db.sql("INSERT INTO t VALUES (1, 'x'), (1, 'x'), (1, 'x'), (2, NULL), (3, 'z')")
    pipeline.capture()
    db.sql("DELETE FROM t WHERE ctid = '(0,2)' OR a = 3; UPDATE t SET a = 4 WHERE b IS NULL")
    pipeline.deliver()
    apply()
    assert_silver_equals_source(target, db, "t")

    db.sql("ALTER TABLE t REPLICA IDENTITY DEFAULT; DELETE FROM t WHERE a = 4")
    pipeline.capture("--repair", "off")
    pipeline.send()
    apply()
    assert "public.t: an update or delete does not say which row" in capsys.readouterr().err

    done = db.lsn()
    db.sql("SELECT pg_current_xact_id()")
    pipeline.deliver()
    apply(after=done)
    assert_silver_equals_source(target, db, "t")


@pytest.mark.parametrize("under_root", ["on", "off"])
def test_quiet_tables_follow_their_columns(pipeline, db, apply, target, under_root):
    flags = ["-o", f"partition-root={under_root}"]
    db.sql("CREATE TABLE t (id int, old int) PARTITION BY LIST (id)")
    db.sql("CREATE TABLE t1 PARTITION OF t (PRIMARY KEY (id)) DEFAULT; INSERT INTO t VALUES (1, 2)")
    pipeline.capture(*flags)
    db.sql("ALTER TABLE t RENAME old TO new; ALTER TABLE t ADD added text DEFAULT 'x'")
    db.sql("CREATE TABLE empty (id int PRIMARY KEY)")
    pipeline.capture(*flags)
    pipeline.send()
    apply()
    assert_silver_equals_source(target, db, "t" if under_root == "on" else "t1")
    assert silver_rows(target, "empty") == []


def test_types(spark, pipeline, db, apply, target):
    db.psql(Path(__file__).parent / "types.sql")
    db.sql("CALL fill_types(); INSERT INTO types (id, fixed, ints) VALUES (7, 'NaN', '{{1}}')")
    draw = random.Random(6)
    numbers = [f"{draw.randrange(-(10**n), 10**n)}e-{draw.randrange(9)}" for n in range(60)]
    for i, number in enumerate([*numbers, -256, -65536, -(2**64)]):
        db.sql("INSERT INTO types (id, free) VALUES (%s, %s)", 100 + i, number)
    pipeline.deliver("--tables", "types")
    apply()

    silver = spark.read.format("delta").load(str(target / "silver/public/types")).orderBy("id")
    plain = "id bool int8 oid float8 fixed wide whole price text char ints texts fixeds floats"
    selected = ", ".join(f'"{name}"' for name in plain.split())
    expected = db.sql(f"SELECT {selected}, free::text FROM types WHERE id <> 7 ORDER BY id")
    assert (
        list(map(tuple, silver.where("id <> 7").select(*plain.split(), "free").collect()))
        == expected
    )

    timely = ["date", "timestamp", "timestamp3", "timestamptz", "timestamps", "dates", "frees"]
    texts = silver.selectExpr(*(f"CAST(`{name}` AS string)" for name in timely)).collect()
    assert tuple(texts[1]) == (
        "2026-03-01",
        "2018-06-20 15:13:16.945104",
        "2018-06-20 15:13:16.945",
        "2018-06-20 13:13:16.9451",
        "[2018-06-20 15:13:16.945104]",
        "[2026-03-01, 1969-12-31]",
        "[1.50, 2]",
    )
    assert (texts[4].timestamptz, texts[5].date) == ("-0043-03-15 12:00:00", "+20000-01-01")
    rows = silver.select("money", "bytea", "time3", "_rescued").collect()
    assert tuple(rows[1]) == (Decimal("1234567.89"), b"\x00\xff\x10", 36672123000, None)
    endless = {"timestamp": "infinity", "timestamp3": "-infinity", "timestamptz": "infinity"}
    assert (rows[3]._rescued, rows[6]._rescued) == (endless, {"fixed": "NaN", "ints": "{{1}}"})


def test_the_files_and_history_of_changelog_lake(spark, job, pipeline, db, tmp_path, target):
    config = tmp_path / "lake.toml"
    config.write_text(
        'log = "log"\nstorage = "lake"\n'
        '[change_history]\nenabled = true\ntarget_catalog = "main"\ntarget_schema = "cdc"\n'
        '[auto_cdc]\nenabled = true\ntarget_catalog = "main"\ntarget_schema = "now"\n'
        '[files]\nenabled = true\npath = "landing"\nformat = "parquet"\n'
    )

    def land():
        pipeline.capture()
        run(Path(sys.executable).with_name("changelog-lake"), "sync", config, "--once")

    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, at timestamp, n numeric(9, 2), a int[], large text)"
    )
    db.sql("INSERT INTO t (id) VALUES (99)")
    land()
    db.sql("TRUNCATE t")
    db.sql(
        "INSERT INTO t SELECT i, '2026-03-01 10:00:00.123456', i / 4.0, ARRAY[i, NULL],"
        f" {LARGE.format(0)} FROM generate_series(1, 5) i"
    )
    land()
    db.sql("UPDATE t SET n = -n; UPDATE t SET id = 9 WHERE id = 1; DELETE FROM t WHERE id = 2")
    land()

    flags = ["--files", str(tmp_path / "landing"), "--key", "public.t=id"]
    assert job.main([*flags, "--target", str(target), "--once"]) == 0
    assert_silver_equals_source(target, db, "t")

    history = spark.read.format("delta").load(str(tmp_path / "lake/main/cdc/t_changes"))
    new_rows = history.where("_change_type IN ('INSERT', 'UPDATE_AFTER')")
    rows = new_rows.orderBy("_commit_version", "_sequence").select("id", "n", "a").collect()
    afters = [line["after"] for line in read_changes(pipeline.log) if "after" in line]
    assert [(str(row.id), row.n and str(row.n)) for row in rows] == [
        (after["id"], after["n"]) for after in afters
    ]
    assert rows[1].a == [1, None]

    for table in ("cdc/t_changes", "now/t"):
        folder = tmp_path / "lake/main" / table
        theirs = delta_rows(folder)
        ours = spark.read.format("delta").load(str(folder)).toArrow().to_pylist()
        assert len(ours) == len(theirs) > 0
        assert all(row in theirs for row in ours) and all(row in ours for row in theirs)

    db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    db.sql("DROP TABLE t")
    land()
    assert job.main([*flags, "--target", str(target), "--once"]) == 0
    assert silver_rows(target, "t") == []


def silver_tables(target):
    return sorted(path.name for path in target.glob("silver/*/*"))


def test_tables_are_chosen_as_in_the_plugin(pipeline, db, apply, target):
    for table in ("tmp_1", '"Exact"', "other"):
        db.sql(f"CREATE TABLE {table} AS SELECT 1 AS id")
    pipeline.deliver()
    apply(tables=['"tmp_*"'])
    assert silver_tables(target) == []
    apply(tables=["TMP_*", "public.Exact"])
    assert silver_tables(target) == ["Exact", "tmp_1"]


def test_lists_exclusions_and_nan_from_files(job, pipeline, db, tmp_path, target, capsys):
    config = tmp_path / "lake.toml"
    config.write_text('log = "log"\nstorage = "lake"\n[files]\nenabled = true\npath = "landing"')
    flags = ["--files", str(tmp_path / "landing"), "--target", str(target), "--once"]
    flags += ["--tables", "Order*, custmers", "--key", "*=ID"]

    def run_job(*capture_flags, status=0):
        pipeline.capture(*capture_flags)
        run(Path(sys.executable).with_name("changelog-lake"), "sync", config, "--once")
        assert job.main(flags) == status
        return [line for line in capsys.readouterr().err.splitlines() if "-spark: " in line]

    db.sql("""CREATE TABLE customers AS SELECT 1 AS n;
        CREATE TABLE orders (id int PRIMARY KEY, f float8, l real[], born date);
        INSERT INTO orders VALUES (1, 1, '{1,NaN}', 'infinity'), (2, 'NaN', '{1}', '2000-01-01')""")
    db.sql("INSERT INTO orders SELECT n, n FROM generate_series(3, 20) n")
    [warning] = run_job()
    assert warning.endswith("matches no table so far; the nearest name is public.customers")
    assert silver_tables(target) == ["orders"]
    for file in target.glob("silver/public/orders/*.parquet"):
        rows, group = pq.read_table(file), pq.ParquetFile(file).metadata.row_group(0)
        for number in (1, 2):
            bounds = group.column(number).statistics
            if "nan" in str(rows[number].to_pylist()) and bounds and bounds.has_min_max:
                assert str(bounds.max) == "nan"
    assert [row["id"] for row in delta_rows(target / "silver/public/orders", "f > 100")] == [2]

    assert len(run_job("-o", "exclude-columns=orders(born)", "--change-options")) == 1
    rows = silver_rows(target, "orders")
    assert [("born" in row, row["_rescued"]) for row in rows] == [(False, None)] * 20

    flags += ["--key", "public.orders=nope"]
    db.sql("DELETE FROM orders")
    assert "--key names nope" in run_job("-o", "exclude-columns=orders(born)", status=1)[0]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--interval", "6M"], "6min or 180d"),
        (["--option", "maxFileAge=6 M"], "6min or 180d"),
        (["--tables", "public.tmp_%"], "straight double quotes"),
        (["--key", "t?=id"], "straight double quotes"),
    ],
)
def test_usage_errors(job, target, capsys, flags, said):
    with pytest.raises(SystemExit) as stopped:
        job.main(["--files", str(target), "--target", str(target), *flags])
    assert stopped.value.code == 2 and said in capsys.readouterr().err


def test_spark_takes_the_spellings_that_are_offered(spark, job):
    trigger = spark._jvm.org.apache.spark.sql.streaming.Trigger.ProcessingTime
    for text, seconds in {"6min": 360, "180d": 180 * 86400, "1m30s": 90, "5 seconds": 5}.items():
        assert trigger(job.times.interval(text)).intervalMs() == 1000 * seconds


def test_without_the_package_names_must_be_exact(job, monkeypatch):
    monkeypatch.setattr(job.lists, "_HAS_PACKAGE", False)
    assert job.lists.wants([job.lists.check_table("public.A b")], job.TableName("public", "A b"))
    for item in ("orders", "public.tmp_*"):
        with pytest.raises(ValueError, match="install the Python package"):
            job.lists.check_table(item)


def test_a_table_that_is_no_longer_chosen_keeps_its_rows(pipeline, db, apply, target):
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    pipeline.deliver()
    apply()
    db.sql("INSERT INTO t VALUES (2)")
    pipeline.deliver()
    apply(tables=["public.other"])
    assert [row["id"] for row in silver_rows(target, "t")] == [1]


def test_a_target_without_a_timeline_and_leaves_with_other_keys(pipeline, db, apply, target):
    """Released versions of the job kept no timeline."""
    db.sql("""CREATE TABLE p (a int, b int, side int) PARTITION BY LIST (side);
        CREATE TABLE p1 PARTITION OF p (PRIMARY KEY (a)) FOR VALUES IN (1);
        CREATE TABLE p2 PARTITION OF p (PRIMARY KEY (b)) FOR VALUES IN (2);
        INSERT INTO p VALUES (1, 0, 1), (2, 0, 1), (0, 1, 2), (0, 2, 2)""")
    pipeline.deliver()
    apply()
    shutil.rmtree(target / "timeline")
    done = db.lsn()
    db.sql("ALTER TABLE p RENAME TO q; UPDATE p1 SET b = 7 WHERE a = 1; DELETE FROM p2 WHERE b = 2")
    pipeline.deliver()
    apply(after=done)
    assert_silver_equals_source(target, db, "q")
    assert silver_rows(target, "p") == []


def test_the_records_of_kinesis_with_repeats(db, spark, job, target, tmp_path):
    """Spark has no source for Kinesis, so the records are given to the job as that would."""
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    with moto(tmp_path) as endpoint, Feed(db, tmp_path / "changes", endpoint) as feed:
        feed.capture()
        db.sql("UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2")
        db.sql("ALTER TABLE t ADD n int DEFAULT 5; SELECT pg_logical_emit_message(true, 'p', '')")
        feed.send()
        records = [(each["Data"],) for each in feed.records()]
    batch = spark.createDataFrame(2 * records, "data binary")
    job.apply_changes(job.KinesisSource(db.name, {}).changes(batch), str(target), None)
    assert [(row["id"], row["v"], row["n"]) for row in silver_rows(target, "t")] == [(3, "a", 5)]
