"""Lists of tables and columns mean what they mean in the plugin."""

import json
import signal
import subprocess

import psycopg2
import pyarrow.parquet as pq
import pytest
from pg_changelog.lake import config
from pg_changelog.lake.errors import LakeError
from pg_changelog.lake.names import Name

from lake import kills
from lake.harness import AUTO_CDC, HISTORY, values
from support.programs import PATIENCE, read_changes, wait_until

FILES = '[files]\nenabled = true\npath = "landed"\n'
LONG = "n" * 70
PARTITIONED = """CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
    CREATE TABLE high PARTITION OF p DEFAULT"""


def listing(key, *names):
    return f"{key} = {json.dumps(names)}\n"


def ids(rows):
    return sorted(row["id"] for row in rows if row["id"] is not None)


def histories(lake):
    return sorted(path.name for path in lake.folder.glob("lake/main/cdc/*"))


def test_the_plugin_chooses_and_refuses_the_same(db, lake):
    tables = ["tmp_a", "a_tmp_b", '"tmp_*"', '"Orders"', "orders", "s.orders", "s.é", LONG]
    db.sql("CREATE SCHEMA s")
    slot = db.create_slot()
    for table in tables:
        db.sql(f"CREATE TABLE {table} AS SELECT 1 AS id")

    def by_the_plugin(key, text):
        frames = b"".join(slot.peek(f"{key.replace('_', '-')}={text}"))
        return {Name(line["schema"], line["table"]) for line in read_changes("-", stdin=frames)}

    def by_the_lake(key, text):
        lake.configure(HISTORY + listing(key, text))
        return set(filter(config.load(lake.config).history, everything))

    everything = by_the_plugin("tables", "*")
    assert len(everything) == len(tables)
    for text in ["tmp_*", "*TMP*", '"tmp_*"', "Orders", '"Ord"*', "S*.*", "\u00a0s . é,", LONG]:
        for key in ("tables", "exclude_tables"):
            assert everything > by_the_lake(key, text) == by_the_plugin(key, text) != set()
    for text in ["tmp_%", "tmp_?", "\u201cOrders\u201d", "'orders'", "a b", "orders(id)"]:
        with pytest.raises(psycopg2.Error):
            by_the_plugin("tables", text)
        with pytest.raises(LakeError, match="exclude_tables"):
            by_the_lake("exclude_tables", text)
    lake.configure(HISTORY + listing("tables"))
    assert not any(map(config.load(lake.config).history, everything))


def test_a_pattern_keeps_tables_out_of_every_output(db, lake):
    out = listing("exclude_tables", "tmp_*")
    lake.configure(HISTORY + out + AUTO_CDC + out + FILES + out)
    db.sql("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE tmp_1 AS SELECT 1 AS id")
    assert lake.sync() == ""
    assert histories(lake) == ["t_changes"] and not list(lake.folder.rglob("tmp_*"))


def test_the_commands_take_patterns(db, lake):
    for table in ("one", "once", "other", '"o*"'):
        db.sql(f"CREATE TABLE {table} AS SELECT '{table}' AS id")
    lake.sync()
    said = lake.run("verify", "ON*", "one, *er", "-d", db.dsn).stdout.splitlines()
    assert [line.split(":")[0] for line in said] == ["public.once", "public.one", "public.other"]
    assert "other" in lake.run("as-of", "*er", "--at", "now").stdout
    assert "o*" in lake.run("as-of", "o*", "--at", "now").stdout
    assert "could be" in lake.run("as-of", "on*", "--at", "now", status=1).stderr
    assert "straight double quotes" in lake.run("verify", "o%", status=1).stderr


@pytest.mark.parametrize(
    ("written", "tracked"),
    [
        (["ADDR_*"], ["addr_1", "addr_2"]),
        (['"Tier"', "*_2"], ["Tier", "addr_2"]),
        (["Tier", "a b%"], ["Tier", "a b%"]),
    ],
)
def test_track_columns(db, lake, written, tracked):
    lake.configure(f"{AUTO_CDC}scd_type = 2\n{listing('track_columns', *written)}")
    columns = ["Tier", "a b%", "addr_1", "addr_2"]
    db.sql(
        """CREATE TABLE t (id text PRIMARY KEY, "Tier" int, "a b%" int, addr_1 int, addr_2 int)"""
    )
    db.sql("INSERT INTO t SELECT unnest(%s)", columns)
    lake.capture()
    for column in columns:
        db.sql(f"""UPDATE t SET "{column}" = 1 WHERE id = '{column}'""")
    assert lake.sync() == ""
    assert ids(row for row in lake.read("now/t") if row["__END_AT"]) == tracked


@pytest.mark.parametrize("choice", [listing("tables", "high"), listing("exclude_tables", "l*w")])
@pytest.mark.parametrize("has_snapshot", [True, False])
def test_a_partitions_name_covers_its_rows(db, lake, choice, has_snapshot):
    lake.configure(HISTORY + choice + AUTO_CDC + choice + FILES + choice)
    if not has_snapshot:
        lake.capture()
    db.psql(f"{PARTITIONED}; INSERT INTO p VALUES (1); INSERT INTO p VALUES (2)")
    lake.sync()
    db.psql("INSERT INTO p VALUES (11), (3), (12); UPDATE p SET id = 4 WHERE id = 12")
    lake.capture()
    assert not kills.sync_until_killed(lake.config, None, chunk_bytes=1)
    assert lake.sync() == ""
    landed = [pq.read_table(file).to_pylist() for file in lake.folder.glob("landed/public/p/*")]
    assert ids(lake.history("p")) == ids(sum(landed, [])) == [11, 12, 12]
    assert ids(lake.view("p")) == ids(lake.read("now/p")) == [11]
    assert lake.run("verify", "-d", db.dsn).stdout.count("1 row, equal") == 2

    lake.configure(HISTORY + AUTO_CDC + FILES)
    assert lake.sync().count("partitions whose earlier changes were left out") == 3
    lake.resnapshot("p")
    assert lake.sync() == ""
    lake.assert_current("p", "now/p")


def test_current_rows_may_leave_out_a_partition_that_the_history_has(db, lake):
    lake.configure(HISTORY + AUTO_CDC + listing("exclude_tables", "low"))
    db.sql(PARTITIONED)
    for id in (1, 2):
        db.sql("INSERT INTO p VALUES (%s), (10 + %s)", id, id)
        assert lake.sync() == ""
    assert (ids(lake.view("p")), ids(lake.read("now/p"))) == ([1, 2, 11, 12], [11, 12])
    lake.run("verify", "-d", db.dsn)


def test_a_partition_goes_by_its_name_at_the_time(db, lake):
    lake.configure(HISTORY + listing("exclude_tables", "low"))
    db.sql(PARTITIONED)
    lake.capture()
    db.psql("""INSERT INTO p VALUES (1), (11); ALTER TABLE low RENAME TO other;
        ALTER TABLE high RENAME TO low; INSERT INTO p VALUES (2), (12)""")
    assert "earlier changes to public.other were left out" in lake.sync()
    assert ids(lake.history("p")) == [2, 11]


@pytest.mark.parametrize(
    ("key", "expected"),
    [("tables", ["high_changes", "low_changes"]), ("exclude_tables", ["t_changes"])],
)
def test_a_root_covers_partitions_that_have_their_own_targets(db, lake, key, expected):
    lake.configure(HISTORY + listing(key, "p"))
    db.sql(f"{PARTITIONED}; CREATE TABLE t (id int)")
    for id in (1, 2):
        db.sql("INSERT INTO p VALUES (%s), (10 + %s)", id, id)
        lake.capture("-o", "partition-root=off")
        assert lake.run("sync", "--once", "--quiet").stderr == ""
    assert histories(lake) == expected
    if key == "tables":
        assert ids(lake.view("low")) == [1, 2]
        assert lake.run("verify", "p", "-d", db.dsn).stdout.count("2 rows, equal") == 2


def test_names_that_match_nothing_are_pointed_out(db, lake):
    db.sql(f"""{PARTITIONED}; INSERT INTO p VALUES (1); CREATE TABLE "Orders" (id int);
        CREATE TABLE secrets (id int); CREATE EXTENSION pg_changelog;
        SELECT pg_changelog_enable_ddl()""")
    lake.capture()
    db.sql("CREATE TABLE empty (id int)")
    lake.configure(
        HISTORY
        + listing("tables", "Orders", "p", "empty", "pubic.sec*")
        + listing("exclude_tables", "secret", "secrets", "low")
        + "[table.public.orders.change_history]\n[table.public.p.change_history]"
    )
    expected = [
        "Orders in tables of [change_history] matches no table so far",
        'the nearest name is public."Orders"',
        "pubic.sec* in tables of [change_history] matches no table so far",
        "the nearest name is public.secrets",
        "secret in exclude_tables of [change_history] matches no table so far",
        "the nearest name is public.secrets",
        "[table.public.orders] matches no table so far",
        'the nearest name is public."Orders", whose section is [table.public.Orders]',
    ]

    def said(text):
        return [line.split(": ", 2)[2] for line in text.splitlines()]

    assert said(lake.sync()) == said(lake.sync()) == expected

    record = lake.folder / "lake/_pg_changelog/lake.json"
    fields = json.loads(record.read_text())
    added = ("partitions", "left_out", "announced")
    record.write_text(json.dumps({key: fields[key] for key in fields if key not in added}))
    assert said(lake.sync()) == expected

    lake.config.write_text(lake.config.read_text() + "\nbatch_interval = 0")
    with lake.start("--quiet", stderr=subprocess.PIPE, text=True) as process:
        try:
            for id in (11, 12):
                db.sql("INSERT INTO p VALUES (%s)", id)
                lake.capture()
                wait_until(lambda id=id: (id,) in values(lake.history("p"), "id"), "a batch")
            process.send_signal(signal.SIGTERM)
            assert said(process.communicate(timeout=PATIENCE)[1]) == expected
        finally:
            process.kill()
