"""`changelog-lake audit`."""

import json

import pytest

from lake.harness import HISTORY

LARGE = "x" * 3000


def trail(lake, table, *key):
    printed = lake.run("audit", table, "--key", *key, "--format", "jsonl").stdout
    return [json.loads(line) for line in printed.splitlines()]


def changes(lines):
    return [(it["op"], it["column"], it.get("old", ...), it.get("new", ...)) for it in lines]


@pytest.mark.parametrize(("identity", "before_image"), [("DEFAULT", "false"), ("FULL", "true")])
def test_a_life_across_keys_and_columns(db, lake, identity, before_image):
    lake.configure(f"{HISTORY}capture_before_image = {before_image}\n")
    db.sql(f"""CREATE EXTENSION pg_changelog;
        CREATE TABLE t (id int PRIMARY KEY, price numeric(5,2), note text);
        ALTER TABLE t ALTER note SET STORAGE EXTERNAL, REPLICA IDENTITY {identity}""")
    lake.capture()
    db.psql(f"""INSERT INTO t VALUES (1, 'NaN', '{LARGE}'), (5, 0, 'bystander');
        BEGIN; SELECT pg_changelog_set_context('{{"ticket": 7}}');
        UPDATE t SET price = 2; COMMIT;
        UPDATE t SET id = 2 WHERE id = 1;
        INSERT INTO t VALUES (1, 0, 'another row');
        UPDATE t SET price = price WHERE id = 2;
        ALTER TABLE t ADD n int DEFAULT 7; ALTER TABLE t RENAME price TO cost;
        UPDATE t SET id = 3, cost = NULL, n = 8 WHERE id = 2;
        DELETE FROM t""")
    lake.sync()
    lines = trail(lake, "t", "id=2")
    assert changes(lines) == [
        ("insert", "id", ..., "1"),
        ("insert", "price", ..., "NaN"),
        ("insert", "note", ..., LARGE),
        ("update", "price", "NaN", "2.00"),
        ("update", "id", "1", "2"),
        ("update", "id", "2", "2"),
        ("update", "id", "2", "3"),
        ("update", "cost", "2.00", None),
        ("update", "n", "7", "8"),
        ("delete", "id", "3", ...),
        ("delete", "cost", None, ...),
        ("delete", "note", LARGE, ...),
        ("delete", "n", "8", ...),
    ]
    [row] = [r for r in lake.history("t") if r["_context"] and r["id"] == 1][-1:]
    assert lines[3]["context"]["data"] == {"ticket": 7}
    assert (lines[3]["lsn"], lines[3]["xid"]) == (f"0/{row['_commit_version']:X}", row["_xid"])
    assert lines[3]["time"] == f"{row['_commit_timestamp']:%Y-%m-%dT%H:%M:%S.%fZ}"
    assert ("insert", "note", ..., "another row") in changes(trail(lake, "t", "ID= 01"))

    table = lake.run("audit", "t", "--key", "id=5").stdout.splitlines()
    assert table[0].split() == ["time", "lsn", "xid", "op", "column", "old", "new", "context"]
    assert table[3].split() == ["price", "0.00"]
    assert table[5].split()[3:7] == ["update", "price", "0.00", "2.00"]
    assert "postgres" in table[5]


def test_composite_keys_partitions_and_mistakes(db, lake):
    db.sql("""CREATE TABLE t (day date, "a=b" char(5), PRIMARY KEY (day, "a=b"))
            PARTITION BY LIST (day);
        CREATE TABLE first PARTITION OF t FOR VALUES IN ('2026-03-01');
        CREATE TABLE rest PARTITION OF t DEFAULT;
        INSERT INTO t VALUES ('2026-03-01', 'x''='), ('infinity', 'y');
        CREATE TABLE numbered (id int PRIMARY KEY); INSERT INTO numbered VALUES (2)""")
    lake.capture()
    db.sql("TRUNCATE first")
    lake.sync()
    assert changes(trail(lake, "t", '"a=b"=x\'=', "--key", "day=2026-3-1"))[2:] == [
        ("truncate", "day", "2026-03-01", ...),
        ("truncate", "a=b", "x'=  ", ...),
    ]
    assert [line["op"] for line in trail(lake, "t", "day=infinity", '"a=b"=y')] == ["insert"] * 2
    for arguments, status, said in [
        (["t", "--key", "day=2026-03-01"], 1, "write --key day=VALUE"),
        (["numbered", "--key", "id=1.5"], 1, "has no row with id=1.5"),
        (["numbered", "--key", "id"], 2, "write NAME=VALUE"),
    ]:
        assert said in lake.run("audit", *arguments, status=status).stderr


def test_changes_without_an_identity_are_reported(db, lake):
    db.sql("CREATE TABLE t (name text, n int); INSERT INTO t VALUES ('a', 1)")
    lake.capture()
    db.sql("UPDATE t SET n = 2; DELETE FROM t")
    lake.sync()
    done = lake.run("audit", "t", "--key", "name=a", "--format", "csv")
    assert "do not say which row they are for" in done.stderr
    assert done.stdout.startswith("time,lsn,seq,xid,op,reason,column,old,new,context\n")


def test_rows_that_are_copied_come_before_the_change_that_shares_their_position(db, lake):
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    db.sql("CREATE TABLE a (id uuid PRIMARY KEY, v text); INSERT INTO a VALUES (%s, 'x')", key)
    lake.capture()
    db.sql("ALTER TABLE a RENAME TO t; UPDATE t SET v = 'y'")
    lake.capture()
    lake.resnapshot("public.t")
    lake.sync()
    lines = [line for line in trail(lake, "t", f"id={key.upper()}") if line["column"] == "v"]
    assert changes(lines) == [
        ("insert", "v", ..., "x"),
        ("update", "v", "x", "y"),
        ("truncate", "v", "y", ...),
        ("insert", "v", ..., "y"),
    ]
    assert [line.get("reason") for line in lines] == ["rename", None, "snapshot", None]
