"""Random migrations and writes, with pauses and kills, end with copies that equal the source.

For a long run, choose the seeds, as in REPAIR_SEEDS=100:400.
"""

import os
import random
import time

import pytest

from apply.harness import Copy, copy_schema
from repair.harness import assert_copies_equal_source, lake_of
from repair.migrations import Migrations


def seeds(default):
    return range(*map(int, os.environ.get("REPAIR_SEEDS", default).split(":")))


STEPS = 150
SELECTIONS = [
    [],
    ["-o", "publications=feed"],
    ["-o", "tables=public.t*"],
    ["-o", "partition-root=off"],
]


@pytest.mark.parametrize("seed", seeds("0:8"))
def test_copies_end_equal(db, capture, play, seed):
    capture.flags += SELECTIONS[seed % 4]
    if seed // 4 % 2:
        db.sql("CREATE EXTENSION pg_changelog; SELECT pg_changelog_enable_ddl()")
    play(Migrations(db, random.Random(seed)), capture)


@pytest.mark.parametrize("seed", seeds("2:6"))
def test_copies_from_pgoutput_end_equal(db, new_hosted, play, seed):
    work = Migrations(db, random.Random(seed))
    if seed // 4 % 2:
        work.kinds += ["add_column", "drop_column", "rename_column", "insert"]
    if seed % 4 == 1:
        db.sql("ALTER PUBLICATION feed SET (publish_via_partition_root)")
    if seed % 4 > 1:
        via_root = f"publish_via_partition_root = {seed % 4 == 3}"
        db.sql(f"CREATE PUBLICATION whole FOR ALL TABLES WITH ({via_root})")
    capture = new_hosted(db, publications="whole" if seed % 4 > 1 else "feed")
    play(work, capture)


@pytest.fixture
def play(seed, create_database, new_capture, record_property):
    def run(work, capture):
        copy = Copy(capture, create_database())
        if seed % 12 == 0:
            copy_schema(copy.source, copy.target)
        migrate(work, seed, capture, copy)
        record_property("done", {**work.done, "reload": len(capture.reloads())})
        copy.once()
        tables = assert_copies_equal_source(capture, new_capture)
        if tables:
            copy.verify()
        if not any("=" in flag for flag in capture.flags):
            copy.assert_equal()

    return run


def migrate(work, seed, capture, copy):
    chance = random.Random(seed)
    if seed % 3 == 2:
        capture.flags += ["--whole-rows", "*.*"]
    capture.once()
    running = applying = None
    for _ in range(STEPS):
        work.step()
        roll = chance.random()
        if running and roll < 0.06:
            running.kill()
            running = None
            work.done["kill"] += 1
        elif running and roll < 0.3:
            time.sleep(chance.random() / 10)
        elif not running and roll < 0.08:
            running = capture.start()
        elif not running and roll < 0.12:
            work.finish()
            capture.once()
        elif roll > 0.985:
            # A table may be waiting for its reload, which makes the status 1.
            lake_of(capture).run("sync", "--once", status=None)
        elif roll > 0.93 and applying:
            applying.kill()
            applying = None
        elif roll > 0.96:
            applying = copy.start()
        elif roll > 0.93:
            copy.once(status=None)
    work.finish()
    if running:
        running.kill()
    # The first may only finish a reload that was cut off, and find the next one due.
    capture.once()
    capture.once()
    if applying:
        applying.kill()
