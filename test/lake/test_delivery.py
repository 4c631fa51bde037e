"""Exactly once, following a log, and memory."""

import os
import shutil
import signal
import subprocess

import pytest
from pg_changelog import log_state
from pg_changelog.lake import config
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.errors import Conflict, Unreplayable
from pg_changelog.lake.history import open_history
from pg_changelog.lake.storage import Storage

from lake import kills
from lake.harness import AUTO_CDC, COMMAND, HISTORY, peak_memory
from support.programs import PATIENCE, changelog, clean_environment, run, wait_until
from support.slot import lsn_number


def inserted(lake, table):
    return [row["id"] for row in lake.history(table) if row["_change_type"] == "INSERT"]


@pytest.mark.formats
def test_a_kill_at_every_step_leaves_whole_transactions_once(db, lake):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0)")
    lake.sync()
    catalog = lake.folder / "catalog.db"
    catalog_before = catalog.read_bytes() if lake.format == "iceberg" else b""
    shutil.copytree(lake.storage, lake.folder / "before")
    db.sql("INSERT INTO t VALUES (1); ALTER TABLE t ADD n int; INSERT INTO t VALUES (2)")
    lake.capture()

    step, was_killed = 0, True
    while was_killed:
        shutil.rmtree(lake.storage)
        shutil.copytree(lake.folder / "before", lake.storage)
        catalog.write_bytes(catalog_before)
        was_killed = kills.sync_until_killed(lake.config, step, chunk_bytes=1)
        assert inserted(lake, "t") in ([0], [0, 1, 2])
        lake.run("sync", "--once")
        assert inserted(lake, "t") == [0, 1, 2]
        step += 1
    assert step > 5
    lake.assert_current("t")


def test_a_command_removes_the_temporary_folders_of_killed_ones_only(db, lake):
    temporary = lake.folder / "tmp"
    temporary.mkdir()
    env = clean_environment() | {"TMPDIR": str(temporary)}
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    lake.capture()

    def left_after_a_verify():
        run(COMMAND, "verify", lake.config, "-d", db.dsn, env=env)
        return list(temporary.iterdir())

    with subprocess.Popen([COMMAND, "sync", lake.config, "--quiet"], env=env) as process:
        try:
            wait_until(lambda: lake.run("verify", "-d", db.dsn, status=None).returncode == 0)
            process.send_signal(signal.SIGSTOP)
            in_use = list(temporary.iterdir())
            assert in_use and left_after_a_verify() == in_use
        finally:
            process.kill()
    assert left_after_a_verify() == []


def test_a_writer_that_is_out_of_date_cannot_commit(db, lake):
    db.sql("CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
    lake.sync()
    stale = Delta.open(Storage(lake.storage, {}), "main/cdc/t_changes")
    db.sql("INSERT INTO t VALUES (2)")
    lake.sync()
    with pytest.raises(Conflict):
        stale.commit([], lsn=stale.lsn + 1)


@pytest.mark.formats
def test_two_writers_at_once_write_each_change_once(db, lake):
    files = '[files]\nenabled = true\npath = "landed"\nformat = "csv"\nbatch_interval = 0'
    kills.race(lake, f"{HISTORY}batch_interval = 0\n{files}", inserts=12)
    assert inserted(lake, "t") == list(range(12))
    files = sorted((lake.folder / "landed/public/t").iterdir())
    lines = [line for file in files for line in file.read_text().splitlines() if "INSERT" in line]
    assert [int(line.split(",")[0]) for line in lines] == list(range(12))


def test_following_waits_for_the_interval_and_commits_on_a_signal(db, lake):
    lake.configure(
        f'{HISTORY}batch_interval = "1 hour"\n'
        '[table.public.quick.change_history]\nbatch_interval = "10ms"'
    )
    db.sql("CREATE TABLE slow (id int); CREATE TABLE quick (id int)")
    lake.capture()

    def has(table, ids):
        return (lake.folder / "lake/main/cdc/slow_changes").exists() and committed(table) == ids

    def committed(table):
        delta = Delta.open(Storage(lake.storage, {}), f"main/cdc/{table}_changes")
        return inserted(lake, table) if delta and delta.lsn else None

    with lake.start(stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: has("slow", []) and has("quick", []), "the first batch")
            assert "in use" in lake.run("sync", "--once", status=1).stderr
            db.sql("INSERT INTO slow VALUES (1); INSERT INTO quick VALUES (1)")
            lake.capture()
            wait_until(lambda: has("quick", [1]), "the second batch")
            assert has("slow", [])
            process.send_signal(signal.SIGTERM)
            said = process.communicate(timeout=PATIENCE)[1].decode().splitlines()
            assert process.returncode == 0
            assert all(": wrote " in line for line in said)
            assert any("public.slow: wrote 1 row" in line for line in said)
        finally:
            process.kill()
    assert has("slow", [1])


def test_an_idle_table_is_complete_as_far_as_the_log(db, lake):
    db.sql("CREATE TABLE idle (id int); CREATE TABLE busy (id int)")
    lake.sync()
    db.sql("INSERT INTO busy VALUES (1)")
    now = lsn_number(db.lsn())
    lake.sync()
    history = open_history(config.load(lake.config), "idle")
    assert history.lsn < now <= history.end


def test_a_removed_table_is_built_again(db, lake):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    lake.sync()
    for removed in ("cdc/t_changes", "now/t"):
        shutil.rmtree(f"{lake.storage}/main/{removed}")
        db.sql("UPDATE t SET id = id + 1")
        lake.sync()
        lake.assert_current("t", "now/t")


def test_a_log_without_its_beginning_gives_no_view_until_a_reload(db, lake):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (0)")
    small = ["--segment-size", "4kB", "--retain-size", "4kB"]
    lake.capture(*small)
    for id in range(1, 6):
        db.sql("INSERT INTO t VALUES (%s, %s)", id, os.urandom(4000).hex())
    lake.capture(*small)
    db.sql("INSERT INTO t VALUES (9)")
    assert "changelog resnapshot" in lake.sync()
    with pytest.raises(Unreplayable):
        lake.view("t")
    lake.resnapshot("public.t")
    lake.sync()
    lake.assert_current("t")
    assert "lake" in changelog("subscribers", "--log", lake.log).stdout


def test_memory_does_not_grow_with_the_backlog(db, lake):
    """The rows compress well, so the backlog is cheap to make and large in memory."""
    db.sql("CREATE TABLE t (id int, v text)")
    lake.capture()
    peaks = []
    for rows in (50_000, 500_000):
        db.sql("INSERT INTO t SELECT n, repeat('x', 1500) FROM generate_series(1, %s) n", rows)
        lake.capture()
        peaks.append(peak_memory(COMMAND, "sync", lake.config, "--once"))
    assert lake.delta("cdc/t_changes").count() == 550_001
    # The larger run also compacts, which takes a fixed amount. Peaks are in kB.
    assert (peaks[1] - peaks[0]) * 1024 < 450_000 * 1500 / 4, peaks


def test_a_moved_lake_goes_on_after_the_log_was_trimmed(db, lake):
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    lake.sync()
    for id in range(4):
        db.sql("INSERT INTO t VALUES (%s)", id)
        lake.capture("--segment-size", "1", "--retain-size", "1")
        lake.run("sync", "--once")
    assert log_state(lake.log).start > 0
    lake.storage = shutil.move(lake.storage, str(lake.folder / "moved"))
    lake.configure(HISTORY)
    db.sql("INSERT INTO t VALUES (4)")
    assert lake.sync() == ""
    lake.assert_current("t")


def test_a_log_without_a_snapshot_is_pointed_out(db, lake):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    lake.capture("--no-snapshot")
    db.sql("INSERT INTO t VALUES (2)")
    assert "--no-snapshot" in lake.sync()
    assert "--no-snapshot" in lake.run("as-of", "t", "--at", "latest").stderr
    lake.resnapshot("t")
    assert lake.sync() == lake.run("as-of", "t", "--at", "latest").stderr == ""


def block_target(db, lake):
    """Gives two tables a row each, and puts a file where the history of one of them belongs."""
    db.sql("CREATE TABLE good (id int PRIMARY KEY); CREATE TABLE bad (id int PRIMARY KEY)")
    lake.capture()
    db.sql("INSERT INTO good VALUES (1); INSERT INTO bad VALUES (1)")
    lake.capture()
    obstacle = lake.folder / "lake/main/cdc/bad_changes"
    obstacle.parent.mkdir(parents=True)
    obstacle.touch()
    return obstacle


def status_names_it(lake):
    told = changelog("status", "--log", lake.log, "--no-server", status=None)
    return told.returncode == 1 and "public.bad is set aside" in told.stdout + told.stderr


def test_a_table_that_fails_is_set_aside_alone(db, lake):
    obstacle = block_target(db, lake)

    assert "public.bad is set aside" in lake.sync(status=1)
    db.sql("INSERT INTO good VALUES (2); INSERT INTO bad VALUES (2)")
    lake.sync(status=1)

    assert inserted(lake, "good") == [1, 2]
    assert status_names_it(lake)

    obstacle.unlink()
    lake.sync()
    assert inserted(lake, "good") == inserted(lake, "bad") == [1, 2]
    assert not status_names_it(lake)


def test_following_tries_a_table_again(db, lake):
    obstacle = block_target(db, lake)

    with lake.start(stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: status_names_it(lake), "status to name the table")
            obstacle.unlink()
            wait_until(lambda: not status_names_it(lake), "another try")
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
    assert inserted(lake, "good") == inserted(lake, "bad") == [1]
