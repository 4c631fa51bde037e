"""Seeded DML, DDL and kills. LAKE_SEEDS=N runs N seeds."""

import os
import random

import pyarrow.parquet as pq
import pytest

from lake.harness import AUTO_CDC, HISTORY, unordered, values
from lake.kills import sync_until_killed
from support.programs import read_changes
from support.slot import lsn_number

TABLES = ("a", "b", "p")
COLUMNS = "id int PRIMARY KEY, n int, doc text"
LARGE = "(SELECT string_agg(md5(x || '{}'), '') FROM generate_series(1, 120) x)"
TYPE_2 = AUTO_CDC.replace('"now"', '"versions"') + "scd_type = 2\n"


class Workload:
    """Each transaction ends by changing the tables that it altered, which reveals their DDL."""

    def __init__(self, db, rng, identity):
        self.db, self.rng = db, rng
        self.ids = iter(range(100, 10**6))
        self.extra = {table: [] for table in TABLES}
        db.sql(f"CREATE TABLE a ({COLUMNS}); CREATE TABLE b ({COLUMNS})")
        db.sql(f"CREATE TABLE p ({COLUMNS}) PARTITION BY HASH (id)")
        for n in range(2):
            db.sql(f"CREATE TABLE p{n} PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER {n})")
        for table in (*TABLES, "p0", "p1"):
            db.sql(f"ALTER TABLE {table} REPLICA IDENTITY {identity}")
        for table in TABLES * 4:
            db.sql(self.insert(table))

    def transaction(self):
        """Returns the tables that it changed."""
        table = self.rng.choice(TABLES)
        statements = [self.dml(table) for _ in range(self.rng.randint(1, 4))]
        touched = [table]
        if self.rng.random() < 0.4:
            ddl, touched = self.ddl(table)
            statements += [ddl, self.dml(table)]
        self.db.sql("; ".join(statements + [self.insert(each) for each in touched]))
        return touched

    def insert(self, table):
        id = next(self.ids)
        doc = self.rng.choice(["NULL", "''", LARGE.format(id), LARGE.format(id)])
        return f"INSERT INTO {table} (id, n, doc) VALUES ({id}, {self.rng.randrange(3)}, {doc})"

    def dml(self, table):
        rng = self.rng
        some = f"id % 3 = {rng.randrange(3)}"
        one = f"id = (SELECT id FROM {table} ORDER BY md5(id || '{rng.random()}') LIMIT 1)"
        extra = rng.choice([*self.extra[table], "n"])
        return rng.choice(
            [
                self.insert(table),
                f"UPDATE {table} SET n = '{rng.randrange(3)}' WHERE {some}",
                f"UPDATE {table} SET {extra} = '{rng.randrange(9)}' WHERE {some}",
                f"UPDATE {table} SET doc = {LARGE.format(rng.random())} WHERE {one}",
                f"UPDATE {table} SET id = {next(self.ids)} WHERE {one}",
                f"UPDATE {table} SET id = -id WHERE {some}",
                f"DELETE FROM {table} WHERE {one}",
            ]
        )

    def ddl(self, table):
        rng, extra = self.rng, self.extra[table]
        name = rng.choice([f"x{n}" for n in range(len(extra) + 2) if f"x{n}" not in extra])
        kind = rng.choice(["add", "add", "drop", "rename", "retype", "truncate", "swap"])
        alter = f"ALTER TABLE {table}"
        if kind == "swap" and table != "p":
            self.extra["a"], self.extra["b"] = self.extra["b"], self.extra["a"]
            renames = (("a", "tmp"), ("b", "a"), ("tmp", "b"))
            return "; ".join(f"ALTER TABLE {x} RENAME TO {y}" for x, y in renames), ["a", "b"]
        if kind == "truncate":
            statement = f"TRUNCATE {rng.choice(['p', 'p0', 'p1']) if table == 'p' else table}"
        elif kind == "retype":
            type = rng.choice(["smallint", "bigint", "text"])
            statement = f"{alter} ALTER n TYPE {type} USING n::{type}"
        elif kind == "drop" and extra:
            statement = f"{alter} DROP {extra.pop()}"
        elif kind == "rename" and extra:
            statement = f"{alter} RENAME {extra.pop(0)} TO {name}"
            extra.append(name)
        else:
            statement = f"{alter} ADD {name} {rng.choice(['int', 'text', 'int DEFAULT 5'])}"
            extra.append(name)
        return statement, [table]


def lasting(rows):
    """The columns that no DDL drops. A dimension has them in their latest types."""
    return unordered((row["id"], str(row["n"]), row["doc"]) for row in rows)


def positions(rows):
    own = [row for row in rows if not row["_truncate_reason"] and row["_xid"]]
    kept = [row for row in own if row["_change_type"] != "UPDATE_BEFORE"]
    return sorted(values(kept, "_commit_version", "_sequence"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("LAKE_SEEDS", 1))))
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
@pytest.mark.formats
def test_views_and_dimensions_equal_the_source(db, lake, identity, seed):
    rng = random.Random(f"{identity} {seed}")
    workload = Workload(db, rng, identity)
    if (identity == "FULL") == (seed % 2 == 0):
        db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    # Two subscribers write the same histories, and one dimension type each.
    second = lake.folder / "second.toml"
    lake.configure(f'{HISTORY}{AUTO_CDC}[files]\nenabled = true\npath = "landed"')
    lake.configure(f'subscriber = "second"{HISTORY}{TYPE_2}', second)
    start = lake.capture()
    points = [(table, start, lake.source(table)) for table in TABLES]

    kills = 0
    for _ in range(4):
        for _ in range(7):
            tables = workload.transaction()
            lsn = lsn_number(db.value("SELECT pg_current_wal_insert_lsn()"))
            points += [(table, lsn, lake.source(table)) for table in tables]
        lake.capture()
        for config in rng.choices([lake.config, second], k=3):
            delay, chunk_bytes = rng.choice([0, rng.random() / 20]), rng.choice([1, 1 << 23])
            kills += sync_until_killed(config, rng.randrange(2, 30), delay, chunk_bytes)
    assert kills
    assert lake.sync() == ""
    assert not sync_until_killed(second, None)

    versions = {table: lake.read(f"versions/{table}") for table in TABLES}
    for table, lsn, expected in points:
        assert unordered(lake.view(table, lsn)) == unordered(expected), (table, lsn)
        begun = [row for row in versions[table] if row["__START_AT"] <= lsn]
        alive = [row for row in begun if row["__END_AT"] is None or row["__END_AT"] > lsn]
        assert lasting(alive) == lasting(expected), (table, lsn)

    changes = [c for c in read_changes(lake.log) if c["op"] != "ddl" and not c.get("reason")]
    for table in TABLES:
        lake.assert_current(table, f"now/{table}")
        lake.assert_current(table, f"versions/{table}")
        sent = [c for c in changes if c["table"] == table and c.get("xid")]
        expected = [(lsn_number(change["lsn"]), change["seq"]) for change in sent]
        files = sorted((lake.folder / "landed/public" / table).iterdir())
        assert positions(lake.history(table)) == expected
        assert positions(row for f in files for row in pq.read_table(f).to_pylist()) == expected
