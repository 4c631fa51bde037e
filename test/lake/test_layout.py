"""What a change to an [auto_cdc] table costs, and how its files are kept in order."""

import os
import random

import pyarrow.parquet as pq
import pytest
from pg_changelog.lake import compaction, layout, touched
from pg_changelog.lake.table import DataFile, Limits

from lake import kills
from lake.harness import AUTO_CDC, HISTORY, unordered, values

TYPE_2 = f"{AUTO_CDC}scd_type = 2\n"
ROWS = 40


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(layout, "LIMITS", Limits(rows=ROWS))


def column(path, name):
    return pq.read_table(path, columns=[name])[name].to_pylist()


def rewritten(db, lake, statement):
    """Returns the files that the statement takes from the table `t`, and those that it adds."""
    before = lake.files("now/t")
    db.sql(statement)
    assert lake.sync() == ""
    lake.assert_current("t", "now/t")
    after = lake.files("now/t")
    return before - after, after - before


def fill(db, lake, columns="id int PRIMARY KEY, n int", row="g, 0"):
    db.sql(f"CREATE TABLE t ({columns}); ALTER TABLE t REPLICA IDENTITY FULL")
    db.sql(f"INSERT INTO t SELECT {row} FROM generate_series(1, 400) g ORDER BY md5(g::text)")
    lake.sync()


@pytest.mark.formats
def test_a_change_rewrites_only_the_files_of_its_keys(db, lake):
    lake.configure(AUTO_CDC)
    fill(db, lake)
    ids = sorted(column(path, "id") for path in lake.files("now/t"))
    assert len(ids) >= 8 and sum(ids, []) == list(range(1, 401))
    for statement, lost, gained in [
        ("UPDATE t SET n = 1 WHERE id < 10", 1, 1),
        ("DELETE FROM t WHERE id IN (1, 400)", 2, 2),
        ("INSERT INTO t VALUES (1, 0), (1000, 0)", 0, 1),
        ("UPDATE t SET id = -1 WHERE id = 200", 1, 2),
        ("UPDATE t SET n = n", 0, 0),
    ]:
        assert tuple(map(len, rewritten(db, lake, statement))) == (lost, gained), statement
    _, files = rewritten(db, lake, "UPDATE t SET n = 2")
    assert sum(len(column(path, "id")) for path in files) == 400


@pytest.mark.parametrize(
    "columns, row, some",
    [
        ("k text PRIMARY KEY, n int", "'é' || 1000 + g, 0", "k < 'é1005'"),
        ("k uuid PRIMARY KEY, n int", "lpad(g::text, 32, '0')::uuid, g", "n < 5"),
        ("k date PRIMARY KEY, n int", "date '9998-01-01' + g, g", "n < 5"),
        ("k numeric(9, 2) PRIMARY KEY, n int", "g / 7.0, g", "n < 5"),
        (
            "a int, b int, n int, PRIMARY KEY (a, b)",
            "g % 2, g, 0",
            "a = 1 AND b BETWEEN 99 AND 101",
        ),
        ("f float8, k int, n int", "1, g, 0", "k = 7"),
    ],
)
def test_any_key_finds_its_file(db, lake, columns, row, some):
    lake.configure(AUTO_CDC)
    fill(db, lake, columns, row)
    lost, _ = rewritten(db, lake, f"UPDATE t SET n = -1 WHERE {some}")
    assert len(lost) == 1


@pytest.mark.formats
def test_closed_versions_are_never_written_again(db, lake):
    lake.configure(TYPE_2)
    fill(db, lake)
    _, files = rewritten(db, lake, "UPDATE t SET n = 1 WHERE id < 10")
    [closed] = [path for path in files if None not in column(path, "__END_AT")]
    assert len(files) == 2 and sorted(column(closed, "id")) == list(range(1, 10))
    for statement in ("UPDATE t SET n = 2", "TRUNCATE t; INSERT INTO t VALUES (1, 3)"):
        assert closed not in rewritten(db, lake, statement)[0]
    assert len(lake.read("now/t")) == 400 + 9 + 400 + 1


def test_a_partition_takes_only_its_own_files_along(db, lake):
    lake.configure(AUTO_CDC)
    db.sql("""CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (20);
        CREATE TABLE new PARTITION OF t DEFAULT; INSERT INTO t SELECT generate_series(1, 400)""")
    lake.sync()
    assert len(rewritten(db, lake, "DROP TABLE old")[0]) == 1


@pytest.mark.formats
@pytest.mark.parametrize("outputs", [AUTO_CDC, TYPE_2], ids=["1", "2"])
def test_ddl_that_changes_no_value_rewrites_nothing(db, lake, outputs):
    lake.configure(outputs)
    fill(db, lake, "id int PRIMARY KEY, v varchar(5)", "g, g")
    for ddl in (
        "ADD at timestamp",
        "ALTER v TYPE text",
        "ALTER at SET DEFAULT '2020-01-01'",
        "DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v)",
    ):
        assert rewritten(db, lake, f"ALTER TABLE t {ddl}") == (set(), set()), ddl
    assert list(lake.read("now/t")[0])[:3] == ["id", "v", "at"]
    both = "ALTER TABLE t ADD x int; UPDATE t SET x = 1, at = DEFAULT WHERE id = 1"
    assert len(rewritten(db, lake, both)[0]) == 1
    rewritten(db, lake, "ALTER TABLE t DROP x; ALTER TABLE t ADD x int")
    rewritten(db, lake, "ALTER TABLE t ADD y int DEFAULT 5")


@pytest.mark.parametrize("step", (7, 8, 9))
def test_a_kill_between_a_new_column_and_its_rows(db, lake, step):
    lake.configure(HISTORY + TYPE_2)
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    lake.sync()
    db.sql("INSERT INTO t VALUES (2)")
    lake.sync()
    db.sql("ALTER TABLE t ADD part int; UPDATE t SET part = 1 WHERE id = 1")
    lake.capture()
    assert kills.sync_until_killed(lake.config, step)
    lake.sync()
    lake.assert_current("t", "now/t")
    assert lake.arrow("now/t").column_names[:3] == ["id", "part", "__START_AT"]
    assert len(lake.read("now/t")) == 3


def test_a_table_of_large_files_comes_to_the_layout_by_itself(db, lake, monkeypatch):
    lake.configure(TYPE_2)
    with monkeypatch.context() as patch:
        patch.setattr(layout, "LIMITS", Limits())
        fill(db, lake)
        rewritten(db, lake, "UPDATE t SET n = 1 WHERE id % 2 = 0")
    lake.delta("now/t").optimize.compact()
    rows, [_] = unordered(lake.read("now/t")), lake.files("now/t")
    lake.sync()
    assert unordered(lake.read("now/t")) == rows
    [lost], _ = rewritten(db, lake, "UPDATE t SET n = 2 WHERE id < 10")
    assert len(column(lost, "id")) < 2 * ROWS
    version = lake.version("now/t")
    lake.sync()
    assert lake.version("now/t") == version


def test_keys_that_arrive_in_no_order_are_sorted_again(db, lake):
    lake.configure(AUTO_CDC)
    fill(db, lake, row="10 * g, 0")
    for n in range(1, 5):
        rewritten(db, lake, f"INSERT INTO t SELECT 130 * g + {n}, 0 FROM generate_series(1, 30) g")
    ids = sorted(column(path, "id") for path in lake.files("now/t"))
    assert sum(ids, []) == sorted(sum(ids, []))


@pytest.mark.parametrize("seed", range(5))
def test_compaction_writes_a_row_only_a_few_times(seed):
    rng, files, written, total = random.Random(seed), [], 0, 0
    for n in range(5000):
        files.append(DataFile(str(n), 0, rng.choice([1, 1, 5, 15, 300]), {}))
        total += files[-1].rows
        if joined := compaction.to_join(files):
            rows = sum(file.rows for file in joined)
            files = [*(f for f in files if f not in joined), DataFile(f"j{n}", 0, rows, {})]
            written += rows
            assert files[-1] not in compaction.to_join(files)
    assert len(files) < 80 and total < written < 4 * total


KEYS = {
    "int": ("k int PRIMARY KEY", "{}"),
    "pair": ("k text, j int DEFAULT 1, PRIMARY KEY (j, k)", "({})::text"),
    "rescued": ("k date PRIMARY KEY", "date '9999-12-01' + {}"),
    "none": ("k int", "nullif({} % 20, 0)"),
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("LAKE_SEEDS", 1))))
@pytest.mark.parametrize("key", KEYS)
def test_random_batches_across_many_files(db, lake, monkeypatch, key, seed):
    rng, (columns, make) = random.Random(f"{key} {seed}"), KEYS[key]
    monkeypatch.setattr(layout, "LIMITS", Limits(rows=8))
    monkeypatch.setattr(compaction, "_MANY", 4)
    monkeypatch.setattr(touched, "_MOST_BYTES", rng.choice([16, 1 << 20]))
    lake.configure(f"{HISTORY}{AUTO_CDC}scd_type = {rng.choice([1, 2])}")
    db.sql(
        f"CREATE TABLE t ({columns}, n int, doc text); ALTER TABLE t ALTER doc SET STORAGE EXTERNAL"
    )
    if key == "none" or rng.random() < 0.5:
        db.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    numbers = iter(rng.sample(range(1, 2000), 1999))
    for batch in range(8):
        for _ in range(rng.randrange(1, 6)):
            some = f"abs(hashtext(k::text || n)) % {rng.choice([2, 9, 30])} = 1"
            new = [f"({make.format(next(numbers) - 900)}, 0)" for _ in range(rng.choice([2, 30]))]
            one = f"ctid = (SELECT min(ctid) FROM t WHERE {some})"
            db.sql(
                rng.choice(
                    [
                        *3 * [f"INSERT INTO t (k, n) VALUES {', '.join(new)}"],
                        f"UPDATE t SET n = n + 1 WHERE {some}",
                        f"UPDATE t SET doc = repeat('é{batch}', 2000) WHERE {some}",
                        f"UPDATE t SET k = {make.format(next(numbers) - 900)} WHERE {one}",
                        f"DELETE FROM t WHERE {some}",
                        f"ALTER TABLE t ADD IF NOT EXISTS c{batch} int",
                    ]
                )
            )
        assert lake.sync() == ""
        rows = lake.read("now/t")
        assert len(set(values(rows, "_row_id"))) == len(rows)
        assert "differs" not in lake.run("verify", "-d", db.dsn).stdout
