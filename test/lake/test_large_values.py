"""Values of many kilobytes, which wait outside DuckDB."""

import base64
import csv
import io
import json

import pyarrow.parquet as pq

from lake.harness import AUTO_CDC, COMMAND, HISTORY, peak_memory, values

TYPE_2 = f"{AUTO_CDC}scd_type = 2\n"
TEXT, BYTES = 'é"\n' * 2000, b"\0\xff" * 3000


def test_every_output_has_them_whole(db, lake):
    lake.configure(HISTORY + TYPE_2)
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int, doc text, raw bytea)")
    db.sql("INSERT INTO t VALUES (2, 0, %s, %s), (1, 0, 'short', NULL)", TEXT, BYTES)
    lake.sync()
    db.sql("UPDATE t SET n = 1; UPDATE t SET doc = doc || '!' WHERE id = 2")
    lake.sync()
    assert values(lake.history("t")[-1:], "doc") == [(f"{TEXT}!",)]
    assert {(TEXT, BYTES), (f"{TEXT}!", BYTES)} < set(values(lake.read("now/t"), "doc", "raw"))
    assert lake.run("verify", "-d", db.dsn).stdout.count("2 rows, equal") == 2

    def as_of(format, *flags):
        return lake.run("as-of", "t", "--at", "latest", "--format", format, *flags).stdout

    assert values(map(json.loads, as_of("jsonl").splitlines()), "doc", "raw") == [
        ("short", None),
        (f"{TEXT}!", {"base64": base64.b64encode(BYTES).decode()}),
    ]
    assert list(csv.reader(io.StringIO(as_of("csv"))))[2][2:] == [f"{TEXT}!", rf"\x{BYTES.hex()}"]
    assert TEXT.replace("\n", r"\n") in as_of("table")
    as_of("parquet", "-o", lake.folder / "view")
    assert pq.read_table(lake.folder / "view")["raw"].to_pylist() == [None, BYTES]
    trail = lake.run("audit", "t", "--key", "id=2", "--format", "jsonl").stdout
    trail = [json.loads(line) for line in trail.splitlines()]
    assert [row["new"] for row in trail if row["column"] == "raw"] == [rf"\x{BYTES.hex()}"]
    assert values(trail[-1:], "old", "new") == [(TEXT, f"{TEXT}!")]


def test_they_identify_rows_without_a_key_also_as_a_default(db, lake):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("CREATE TABLE t (doc text); ALTER TABLE t REPLICA IDENTITY FULL")
    db.sql("INSERT INTO t VALUES (%s), (%s)", f"{TEXT}a", f"{TEXT}b")
    lake.sync()
    db.sql("ALTER TABLE t ADD more text DEFAULT %s", TEXT)
    db.sql("DELETE FROM t WHERE doc LIKE '%%a'")
    lake.sync()
    lake.assert_current("t", "now/t")
    assert "delete" in lake.run("audit", "t", "--key", f"doc={TEXT}a").stdout


def test_a_closed_version_keeps_one_through_a_change_of_type(db, lake):
    lake.configure(TYPE_2)
    db.sql("CREATE TABLE t (id int PRIMARY KEY, doc text); INSERT INTO t VALUES (1, %s)", TEXT)
    lake.sync()
    db.sql("ALTER TABLE t ALTER doc TYPE int USING 5")
    lake.sync()
    [closed] = [row for row in lake.read("now/t") if row["__END_AT"]]
    assert json.loads(closed["_rescued"]) == {"doc": TEXT}


def test_memory_does_not_grow_with_the_updates_beside_one(db, lake):
    lake.configure(HISTORY + TYPE_2)
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, n int, doc text);
        INSERT INTO t SELECT 1, 0, string_agg(md5(g::text), '') FROM generate_series(1, 9000) g""")
    lake.sync()
    db.sql("DO $$ BEGIN FOR i IN 1..3000 LOOP UPDATE t SET n = i; COMMIT; END LOOP; END $$")
    lake.capture()
    for name, *flags in ["sync", "--once"], ["audit", "t", "--key", "id=1", "-o", "/dev/null"]:
        assert peak_memory(COMMAND, name, lake.config, *flags) < 700_000
