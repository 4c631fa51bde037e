"""Holds a log, and a lake that is built on it, against the source."""

import json

from lake.harness import Lake, unordered
from support.programs import CHANGELOG, run

OUTPUTS = """
[change_history]
enabled = true
target_catalog = "main"
target_schema = "cdc_{source_schema}"
[auto_cdc]
enabled = true
target_catalog = "main"
target_schema = "now_{source_schema}"
"""
# The server sends no rows of such a partition, and the lake's verify rightly misses them.
WITH_UNLOGGED_PARTITIONS = """
SELECT root.relnamespace::regnamespace || '.' || root.relname
FROM pg_class leaf, pg_partition_ancestors(leaf.oid) above, pg_class root
WHERE leaf.relpersistence = 'u' AND leaf.relispartition AND root.oid = above.relid
"""


def command(capture, name, *flags, status=0):
    words = [name, "-d", capture.db.name, "--log", capture.log, *flags]
    return run(CHANGELOG, *words, env=capture.db.env, status=status)


def status(capture):
    """The exit status, and the tables that need a repair, each with its cause."""
    done = command(capture, "status", "--format", "json", status=None)
    repairs = json.loads(done.stdout)["repairs"]
    return done.returncode, {each["table"]: each["cause"] for each in repairs if each["due"]}


def lake_of(capture):
    lake = Lake(capture.db, capture.folder)
    lake.configure(OUTPUTS)
    return lake


def contents(lake):
    """The columns and rows of each table that has not been dropped or attached."""
    found = {}
    for name in lake.current_tables():
        done = lake.run("as-of", name, "--at", "latest", "--format", "csv", "--raw")
        assert done.stderr == "", name
        header, *rows = done.stdout.splitlines()
        found[name] = header, unordered(rows)
    return found


def assert_copies_equal_source(capture, new_capture):
    """A first copy knows nothing of the past, so a lake that is built on one is the measure."""
    fresh = new_capture(capture.db, *capture.flags)
    fresh.once()
    if fresh.changes():
        command(capture, "verify")
    assert status(capture)[1] == {}
    lakes = lake_of(capture), lake_of(fresh)
    for lake in lakes:
        lake.run("sync", "--once")
    kept, wanted = map(contents, lakes)
    for name in kept.keys() | wanted.keys():
        if name in wanted:
            assert kept.get(name) == wanted[name], name
        else:
            assert kept[name][1] == [], name
    # The lake's own verify knows no row filters, but it alone looks at the current tables.
    whole = wanted.keys() - {name for (name,) in capture.db.sql(WITH_UNLOGGED_PARTITIONS)}
    if whole and not any("publications" in flag for flag in capture.flags):
        lakes[0].run("verify", "-d", capture.db.dsn, "--wait", "1s", *sorted(whole))
    fresh.slot.wait_until_free()
    fresh.db.sql("SELECT pg_drop_replication_slot(%s)", fresh.slot.name)
    return wanted
