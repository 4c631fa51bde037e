"""Expiry, compaction, checkpoints and vacuum."""

import json
import os
import time
from datetime import datetime, timedelta

import pytest
from deltalake import DeltaTable, PostCommitHookProperties, TableFeatures
from pg_changelog.lake import config, expiry, upkeep
from pg_changelog.lake.delta import Delta
from pg_changelog.lake.errors import Conflict, Unreplayable
from pg_changelog.lake.history import open_history
from pg_changelog.lake.storage import Storage

from lake import kills
from lake.harness import AUTO_CDC, HISTORY, unordered, values

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"


@pytest.fixture
def age(db, monkeypatch):
    """age() makes all that has been committed so far older than `retention_days = 0.0000001`."""

    def move_clock():
        now = db.value("SELECT clock_timestamp() FROM pg_sleep(0.01)") + timedelta(0.0000001)
        monkeypatch.setattr(expiry, "datetime", type("Clock", (datetime,), {"now": lambda _: now}))

    return move_clock


def test_expiry_keeps_a_baseline_and_every_later_view(db, lake, age):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int, doc text, d date)")
    db.sql(f"INSERT INTO t SELECT id, 0, {LARGE}, 'infinity' FROM generate_series(1, 3) id")
    lake.sync()
    db.sql("DELETE FROM t WHERE id = 3; ALTER TABLE t RENAME n TO m; UPDATE t SET m = 1")
    points = [lake.capture()]
    age()
    for change in (
        "UPDATE t SET id = 4 WHERE id = 1",
        "ALTER TABLE t ADD x int; UPDATE t SET m = 2",
    ):
        db.sql(change)
        points.append(lake.capture())
    lake.sync()
    views = [unordered(lake.view("t", lsn)) for lsn in points]
    assert all(row["doc"] and row["_rescued"] for view in views for row in view)

    lake.configure(f"{HISTORY}retention_days = 0.0000001")
    lake.sync()
    old = [row for row in lake.history("t") if row["_commit_version"] <= points[0]]
    assert unordered(values(old, "_change_type", "id", "_truncate_reason")) == [
        ("INSERT", 1, "baseline"),
        ("INSERT", 2, "baseline"),
        ("TRUNCATE", None, "baseline"),
    ]
    assert [unordered(lake.view("t", lsn)) for lsn in points] == views
    assert open_history(config.load(lake.config), "t").start == points[0]

    version = lake.delta("cdc/t_changes").version()
    lake.sync()
    assert lake.delta("cdc/t_changes").version() == version

    age()
    lake.sync()
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("ALTER TABLE t RENAME TO u; UPDATE u SET d = NULL")
    lake.sync()
    assert len(lake.history("t")) == 4
    lake.assert_current("u", "now/u")


def test_expiry_without_a_view_does_not_make_one_up(db, lake, age):
    lake.repair = "off"
    lake.configure(f"{HISTORY}retention_days = 0.0000001")
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.capture()
    db.sql("UPDATE t SET id = 2")
    age()
    lake.sync()
    assert {row["_truncate_reason"] for row in lake.history("t")} == {"baseline"}
    with pytest.raises(Unreplayable):
        lake.view("t")


def test_many_commits_are_compacted_checkpointed_and_vacuumed(db, lake):
    lake.configure(f'{HISTORY}batch_interval = "0s"')
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    lake.capture()
    for id in range(25):
        db.sql("INSERT INTO t VALUES (%s)", id)
    lake.capture()
    assert not kills.sync_until_killed(lake.config, None, chunk_bytes=1)

    folder, delta = lake.folder / "lake/main/cdc/t_changes", lake.delta("cdc/t_changes")
    assert len(delta.file_uris()) < 16 < len(list(folder.glob("*.parquet")))
    assert list(folder.glob("_delta_log/*.checkpoint.parquet"))

    (folder / "part-of-a-killed-writer.parquet").touch()
    delta.alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 0 hours"})
    db.sql("INSERT INTO t VALUES (25)")
    lake.sync()
    assert sorted(map(str, folder.glob("*.parquet"))) == sorted(
        lake.delta("cdc/t_changes").file_uris()
    )
    lake.assert_current("t")


def test_a_table_whose_files_no_longer_tell_its_rows_is_refused(db, lake):
    db.sql("CREATE TABLE t AS SELECT 1 AS id")
    lake.sync()
    lake.delta("cdc/t_changes").alter.add_feature(TableFeatures.DeletionVectors, True)
    assert "deletionVectors" in lake.sync(status=1)
    assert "deletionVectors" in lake.run("as-of", "t", "--at", "latest", status=1).stderr


T = "cdc/t_changes"
AT_ONCE = {"delta.deletedFileRetentionDuration": "interval 0 seconds"}


@pytest.fixture
def folder(db, lake):
    """Of a history with two data files."""
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    lake.sync()
    db.sql("INSERT INTO t VALUES (2)")
    lake.sync()
    return lake.folder / "lake/main" / T


def backdate(files):
    long_ago = time.time() - 40 * 86400
    for file in files:
        os.utime(file, (long_ago, long_ago))


def test_vacuum_spares_what_another_program_wrote_since_sync_began(lake, folder, monkeypatch):
    lake.delta(T).alter.set_table_properties(AT_ONCE)
    run = upkeep.Upkeep.run

    def after_compaction(self, at_once):
        lake.delta(T).optimize.compact()
        backdate(folder.glob("*.parquet"))
        run(self, at_once)

    monkeypatch.setattr(upkeep.Upkeep, "run", after_compaction)
    lake.sync()
    assert list(map(str, folder.glob("*.parquet"))) == lake.delta(T).file_uris()
    lake.assert_current("t")


def test_vacuum_spares_what_is_restored_while_it_lists(lake, folder, monkeypatch):
    lake.delta(T).alter.set_table_properties(AT_ONCE)
    version, propose = lake.delta(T).version(), DeltaTable.vacuum
    lake.delta(T).optimize.compact()

    def and_restore(self, **options):
        assert len(proposed := propose(self, **options)) == 2
        lake.delta(T).restore(version)
        return proposed

    monkeypatch.setattr(DeltaTable, "vacuum", and_restore)
    Delta.open(Storage(lake.storage, {}), f"main/{T}").vacuum()
    lake.assert_current("t")


def test_vacuum_spares_a_file_that_the_log_names_by_its_full_path(lake, folder):
    lake.delta(T).alter.set_table_properties(AT_ONCE)
    (file := folder / "a b.parquet").touch()
    add = {"partitionValues": {}, "size": 0, "modificationTime": 0, "dataChange": True}
    entry = folder / f"_delta_log/{lake.delta(T).version() + 1:020}.json"
    entry.write_text(json.dumps({"add": {"path": file.as_uri(), **add}}))
    backdate([file])
    Delta.open(Storage(lake.storage, {}), f"main/{T}").vacuum()
    assert file.exists()


def test_a_handle_whose_files_and_log_entries_are_gone_conflicts(lake, folder):
    stale = Delta.open(Storage(lake.storage, {}), f"main/{T}")
    files, other = stale.files(), lake.delta(T)
    other.alter.set_table_properties(AT_ONCE)
    other.optimize.compact()
    other.vacuum(dry_run=False)
    backdate(folder.glob("_delta_log/*"))
    other.create_checkpoint()
    other.cleanup_metadata()
    with pytest.raises(Conflict):
        list(stale.read(files, stale.schema))
    with pytest.raises(Conflict):
        stale.commit([], lsn=stale.lsn + 1)


@pytest.mark.parametrize("target", [T, "now/t"])
def test_clean_up_keeps_to_the_tables_properties(db, lake, target):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("CREATE TABLE t (id serial PRIMARY KEY)")
    lake.sync()
    folder = lake.folder / "lake/main" / target
    (orphan := folder / "orphan.parquet").touch()
    for enabled, period, is_read, keeps_log, keeps_files in [
        ("FALSE", "interval 50 days", True, True, True),
        ("true", "interval 50 days", True, True, True),
        ("true", "50 days", False, True, True),
        ("true", "interval 1 week 50 days", False, True, True),
        ("false", "interval 30 days", True, True, False),
        ("true", "interval 30 days", True, False, False),
    ]:
        properties = {
            "delta.checkpointInterval": "1",
            "delta.enableExpiredLogCleanup": enabled,
            "delta.logRetentionDuration": period,
            "delta.deletedFileRetentionDuration": period,
        }
        lake.delta(target).alter.set_table_properties(
            properties, post_commithook_properties=PostCommitHookProperties(False, False)
        )
        backdate(folder.rglob("*"))
        db.sql("INSERT INTO t DEFAULT VALUES")
        assert ("cannot read" not in lake.sync()) == is_read
        assert (folder / f"_delta_log/{0:020}.json").exists() == keeps_log
        assert orphan.exists() == keeps_files
    lake.assert_current("t", "now/t")


def test_an_append_only_table_is_appended_to(db, lake, age):
    lake.configure(HISTORY + AUTO_CDC)
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    lake.sync()
    lake.delta(T).alter.set_table_properties({"delta.appendOnly": "true"})
    lake.configure(f"{AUTO_CDC}{HISTORY}retention_days = 0.0000001")
    db.sql("INSERT INTO t VALUES (2)")
    age()
    assert "no row of it expires" in lake.sync()
    assert values(lake.history("t"), "_truncate_reason") == [("snapshot",), (None,), (None,)]
    lake.delta("now/t").alter.set_table_properties({"delta.appendOnly": "true"})
    db.sql("DELETE FROM t")
    assert "which its delta.appendOnly forbids" in lake.sync(status=1)
