"""Applying the stream of a random workload in order gives the source's rows."""

import os
import random
from collections import defaultdict

import pytest

from plugin.library import Reader
from plugin.reading import TINY_FRAMES, receive, stream_early
from plugin.workload import Writer

# For a longer search: WORKLOAD_SEEDS=100 pytest test/plugin/test_random_workload.py
# A few seeds then end in "could not map filenumber". That is the server failing on DDL that was
# rolled back before it was decoded, and test_decoding gets the same error.
SEEDS = range(int(os.environ.get("WORKLOAD_SEEDS", "2")))


def follow_description(rows, differences):
    for row in rows:
        taken = {
            old: row.pop(old) for kind, old, _, _ in differences if kind in ("dropped", "renamed")
        }
        for kind, old, new, fill in differences:
            if kind in ("renamed", "added"):
                row[new] = taken[old] if old else fill


def replay(data):
    """For each table or partition, its rows by id. Nothing but the stream goes into them."""
    tables = defaultdict(dict)
    for change in Reader(data).changes():
        line, rows = change.line, tables[change.table_id]
        if change.differences:
            follow_description(rows.values(), change.differences)
        if line["op"] == "truncate":
            rows.clear()
            continue
        row = {}
        if line["op"] in ("update", "delete"):
            row = rows.pop(line["before"]["id"])
            assert line["before"].items() <= row.items()
        if line["op"] == "update":
            differing = {name for name, _ in line["after"].items() - row.items()}
            assert differing == set(line["changed"]) or not line["exact"]
            assert differing <= set(line["changed"])
        if line["op"] != "delete":
            assert line["after"]["id"] not in rows
            rows[line["after"]["id"]] = row | line["after"]
    return tables


def source_rows(db):
    tables = {}
    query = """SELECT oid, oid::regclass::text, ARRAY(SELECT attname::text FROM pg_attribute
                   WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
               FROM pg_class c
               WHERE relkind = 'r' AND relnamespace::regnamespace::text ~ '^writer'"""
    for oid, table, names in db.sql(query):
        texts = ", ".join(f"CASE WHEN {name} IS NOT NULL THEN concat({name}) END" for name in names)
        rows = [
            dict(zip(names, row, strict=True)) for row in db.sql(f"SELECT {texts} FROM {table}")
        ]
        tables[oid] = {row["id"]: row for row in rows}
    return tables


@pytest.mark.parametrize("seed", SEEDS)
def test_replayed_stream_equals_the_source(db, tmp_path, seed):
    rng = random.Random(seed)
    stream_early(db)
    slot, live = db.create_slot(), db.create_slot(two_phase=True)
    live_file, live_options = tmp_path / "live.bin", ["streaming=on", "row-image=changed"]
    writers = [Writer(db, f"writer{number}", rng) for number in range(2)]
    for step in range(400):
        rng.choice(writers).step()
        if step % 80 == 40:
            live.receive(live_file, *live_options)
    for writer in writers:
        writer.finish()

    source = source_rows(db)
    streams = {
        "default": receive(slot),
        "streamed": receive(slot, "streaming=on", TINY_FRAMES),
        "by leaf": receive(slot, "partition-root=off", "repeat-schemas=on", "compression=none"),
        "two-phase, in several connections": live.receive(live_file, *live_options).read_bytes(),
    }
    for name, data in streams.items():
        copy = replay(data)
        for table, rows in source.items():
            assert copy[table] == rows, name
