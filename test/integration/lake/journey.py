"""What every kind of storage must bear."""

import json

import pyarrow.parquet as pq

from lake import kills


def inserted(rows):
    return sorted(row["id"] for row in rows if row["_change_type"] == "INSERT")


def through_kills_ddl_and_expiry(db, lake, outputs, filesystem, landed, steps, odd="é~20b"):
    """`outputs` ends with [change_history], and lands its files in `landed`."""
    lake.configure(outputs)
    db.sql('CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE "é b" AS SELECT 1 AS id')
    assert lake.sync() == ""
    for step in range(steps):
        db.sql(f"INSERT INTO t VALUES ({step}); ALTER TABLE t ADD c{step} int DEFAULT {step}")
        db.sql(f"UPDATE t SET c{step} = -1 WHERE id = 0")
        lake.capture()
        assert kills.sync_until_killed(lake.config, 2 * step + 1)
    db.sql("DELETE FROM t WHERE id = 1")
    assert lake.sync() == ""
    lake.assert_current("t", "now/t")
    lake.assert_current('"é b"', f"now/{odd}")
    assert inserted(lake.history("t")) == list(range(steps))
    files = pq.read_table(f"{landed}/public/t", filesystem=filesystem)
    assert inserted(files.to_pylist()) == list(range(steps))

    db.sql("DELETE FROM t WHERE id = 2")
    lake.configure(f"{outputs}retention_days = 0.000000001")
    assert lake.sync() == ""
    assert {row["_truncate_reason"] for row in lake.history("t")} == {"baseline"}
    lake.assert_current("t", "now/t")
    printed = lake.run("as-of", "t", "--at", "latest", "--format", "jsonl").stdout
    assert [json.loads(line)["id"] for line in printed.splitlines()] == [0, *range(3, steps)]


def with_two_writers(lake, outputs):
    kills.race(lake, f"{outputs}batch_interval = 0", inserts=10)
    assert inserted(lake.history("t")) == list(range(10))
    assert sorted(row["id"] for row in lake.read("now/t")) == list(range(10))
